import { translate } from './rtdb-errors.ts';
import type { Rest } from './rtdb-rest.ts';

const MOST_TRIES = 10;

/** `Session.transact` over REST: slower, and for what the SDK's own transaction cannot do. */
export async function transactByEtag(
  rest: Rest,
  label: string,
  path: string,
  change: (current: unknown) => unknown,
): Promise<unknown> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const { text, etag } = await rest('GET', path, { headers: { 'x-firebase-etag': 'true' } });
    if (!etag) throw translate(label, path, 'its answer has no ETag');
    const current: unknown = JSON.parse(text);
    const body = change(current);
    if (body === undefined) return undefined;
    if ((await rest('PUT', path, { headers: { 'if-match': etag }, body })).ok) return current;
  }
  throw translate(label, path, 'maxretry');
}
