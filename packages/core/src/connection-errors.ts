import { valueAt } from './collections.js';
import { TaloskitError, systemCode } from './errors.js';

const UNKNOWN_ISSUER =
  /^(UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT)|.*SELF_SIGNED_CERT|CERT_(SIGNATURE_FAILURE|UNTRUSTED)|INVALID_CA)/;
const OTHER_FAULT = /^(CERT_|ERR_TLS_CERT_|INVALID_PURPOSE$|PATH_LENGTH_EXCEEDED$)/;

/**
 * For a connection that failed at a certificate, at the proxy or at their settings: the error that names the next step.
 * Undefined for any other fault. `subject` starts the message, and `caVariable` is where a private CA belongs.
 */
export function connectionError(
  subject: string,
  error: unknown,
  caVariable = 'NODE_EXTRA_CA_CERTS',
): TaloskitError | undefined {
  const own = [error, valueAt(error, 'cause')].find((it) => it instanceof TaloskitError);
  if (own) return own;
  const code = systemCode(error) ?? '';
  if (!UNKNOWN_ISSUER.test(code) && !OTHER_FAULT.test(code)) return undefined;
  return new TaloskitError(`${subject} has a certificate that cannot be trusted (${code}).`, {
    code: 'unreachable',
    hint: UNKNOWN_ISSUER.test(code)
      ? `If a private CA signed it, such as a proxy's, set ${caVariable} to that CA's PEM file.`
      : "Check the address and this machine's clock, or have the certificate issued anew.",
  });
}
