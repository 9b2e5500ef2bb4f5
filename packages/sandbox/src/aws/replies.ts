import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { Fault } from '../traffic.js';
import { AwsError, EC2, type Query } from './query.js';
import { formatXml, type Xml } from './xml.js';

export interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string;
}

export function send(response: ServerResponse, { status, type, body }: Reply): void {
  response.writeHead(status, { 'content-type': type, 'x-amzn-requestid': randomUUID() }).end(body);
}

export function success({ service, action }: Query, result: Xml): Reply {
  const content = service === EC2 ? result : { [`${action}Result`]: result };
  return { status: 200, type: 'text/xml', body: formatXml(`${action}Response`, content) };
}

/** In the form that the service's own protocol has. A JSON service's query has no action. */
export function failure({ service, action }: Query, { status, code, message }: AwsError): Reply {
  if (!action) return { status, type: 'application/x-amz-json-1.1', body: JSON.stringify({ __type: code, message }) };
  const error = { Error: { Code: code, Message: message } };
  const body = service === EC2 ? formatXml('Response', { Errors: error }) : formatXml('ErrorResponse', error);
  return { status, type: 'text/xml', body };
}

export function throttled(query: Query): Reply {
  const error =
    query.service === EC2
      ? new AwsError('RequestLimitExceeded', 'Request limit exceeded.', 503)
      : new AwsError('Throttling', 'Rate exceeded');
  return failure(query, error);
}

export function internalError(query: Query, message = 'An internal error has occurred.'): Reply {
  return failure(query, new AwsError(query.service === EC2 ? 'InternalError' : 'InternalFailure', message, 500));
}

/** The answer to a call that a fault stops before it is carried out. */
export function faultReply(query: Query, fault: Fault): Reply {
  if (fault === 'throttle') return throttled(query);
  if (fault === 'html') return { status: 502, type: 'text/html', body: '<html><body>502 Bad Gateway</body></html>' };
  if (fault !== 'conflict') return internalError(query);
  return failure(query, new AwsError('ServiceUnavailable', 'The service is unavailable. Try again shortly.', 503));
}
