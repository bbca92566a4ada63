import { setImmediate } from 'node:timers';
import type { ErrorCode } from '../policy/error.ts';

/** With more, one write to the Realtime Database could trigger more Cloud Functions than is allowed. */
export const BATCH_ROWS = 500;
/** In characters of JSON, each of up to three bytes. */
const BATCH_LENGTH = 2_000_000;
/** Failures that may be the fault of one record. */
const OWN_FAULTS = new Set<ErrorCode>(['FORMAT', 'STORE', 'TOO_BIG', 'USAGE']);

/** Cuts a list into batches that every store takes in one request. */
export function* batches<T>(items: readonly T[], lengthOf: (item: T) => number = () => 0): Generator<T[]> {
  let batch: T[] = [];
  let length = 0;
  for (const item of items) {
    length += lengthOf(item);
    if (batch.length === BATCH_ROWS || length > BATCH_LENGTH) {
      yield batch;
      [batch, length] = [[], lengthOf(item)];
    }
    batch.push(item);
  }
  if (batch.length > 0) yield batch;
}

/** Makes one request of the calls that come in one turn of the event loop. */
export function gather<In, Out>(
  send: (inputs: In[]) => Promise<readonly Out[]>,
  lengthOf: (input: In) => number = () => 0,
): (input: In) => Promise<Out> {
  type Call = { input: In; resolve(output: Out): void; reject(error: unknown): void };
  const waiting: Call[] = [];

  async function settle(calls: Call[]): Promise<void> {
    try {
      const outputs = await send(calls.map(({ input }) => input));
      for (const [place, call] of calls.entries()) call.resolve(outputs[place] as Out);
    } catch (error) {
      const alone = calls.length > 1 && OWN_FAULTS.has((error as { code: ErrorCode }).code);
      for (const call of calls) alone ? void settle([call]) : call.reject(error);
    }
  }

  function flush(): void {
    for (const calls of batches(waiting.splice(0), ({ input }) => lengthOf(input))) void settle(calls);
  }

  return (input) =>
    new Promise((resolve, reject) => {
      if (waiting.push({ input, resolve, reject }) === 1) setImmediate(flush);
    });
}
