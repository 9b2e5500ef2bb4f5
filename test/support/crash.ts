/** Names a write by its operation and how many of that operation came before, which is stable from run to run. */
export function writeNamer() {
  const counts = new Map();
  return ({ service, operation }) => {
    const key = `${service} ${operation}`;
    counts.set(key, (counts.get(key) ?? 0) + 1);
    return `${key} #${counts.get(key)}`;
  };
}

/**
 * Runs a command and kills it at a write: `before` it takes effect, or `after`, with the reply lost.
 * From then on nothing that the run sends arrives, its release of the lock included. Tells whether that write came.
 */
export async function crashAt(rig, command, isTheWrite, when = 'after') {
  const killed = new AbortController();
  const nameOf = writeNamer();
  rig.sandbox.traffic.intercept = (call) => {
    if (killed.signal.aborted) return 'reset';
    if (!call.write || !isTheWrite(nameOf(call), call)) return undefined;
    killed.abort();
    return when === 'before' ? 'reset' : 'lost-reply';
  };
  try {
    await command({ signal: killed.signal });
  } catch (error) {
    if (!killed.signal.aborted) throw error;
  } finally {
    rig.sandbox.traffic.intercept = undefined;
  }
  return killed.signal.aborted;
}
