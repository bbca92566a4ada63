import { hash } from 'node:crypto';
import { unescape as decodePercents } from 'node:querystring';
import { Webhook } from 'standardwebhooks';
import { ShelflifeError } from '../../policy/error.ts';
import type { Policy } from '../../policy/policy.ts';
import type { DatabaseClock } from '../clock.ts';
import type { Item } from './entry.ts';
import type { Codec } from './outbox-store.ts';
import { eventOf, inTime, type Receiver } from './receiver.ts';

type Address = NonNullable<Policy['webhook']>;

const TIMEOUT = 15_000;
/** With the envelopes, a request stays under the 100 kB that Express accepts by default. */
const BATCH_BYTES = 64_000;
/** The answers that one bad record can cause. Any other says that the endpoint is away or set up wrongly. */
const MAY_BE_THE_RECORD = new Set([400, 409, 413, 422, 500]);

/** `clock` dates the signature, which receivers refuse if it is minutes off. */
export function webhookReceiver(policy: string, address: Address, codec: Codec, clock: DatabaseClock): Receiver {
  const signer = new Webhook(address.secret);
  const url = new URL(address.url);
  const login = url.username || url.password ? decodePercents(`${url.username}:${url.password}`) : undefined;
  url.username = '';
  url.password = '';

  // Only the origin is named, since a path or a query often holds a token.
  const failure = (what: string, hint: string, transient: boolean): ShelflifeError =>
    new ShelflifeError('DELIVERY', `The webhook of "${policy}" at ${url.origin} ${what}.`, { hint, transient });
  const toJson = (item: Item): string =>
    `${JSON.stringify(eventOf(item)).slice(0, -1)},"data":${codec.plain?.(item) ?? item.data}}`;

  async function post(items: readonly Item[], signal: AbortSignal): Promise<number> {
    const id = `msg_${hash('sha256', items.map(({ eventId }) => eventId).join()).slice(0, 32)}`;
    const timestamp = new Date(Math.max(...items.map(({ removedAt }) => removedAt))).toISOString();
    const data = `{"policy":${JSON.stringify(policy)},"records":[${items.map(toJson).join()}]}`;
    const body = `{"type":"records.expired","timestamp":"${timestamp}","data":${data}}`;
    const now = await clock.now();
    const headers = {
      'content-type': 'application/json',
      'user-agent': 'shelflife',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now / 1000)),
      'webhook-signature': signer.sign(id, new Date(now), body),
      ...(login && { authorization: `Basic ${Buffer.from(login).toString('base64')}` }),
    };
    const response = await fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal });
    await response.body?.cancel();
    return response.status;
  }

  return {
    stage: 'webhook',
    batchBytes: BATCH_BYTES,
    async send(items, stop) {
      const status = await inTime(TIMEOUT, stop, (late) => post(items, late)).catch((error: Error) => {
        const cause = (error.cause ?? error) as NodeJS.ErrnoException;
        const hint = 'Check `webhook.url` and the server. The records wait in the outbox.';
        throw failure(`cannot be reached: ${cause.code ?? cause.message}`, hint, true);
      });
      if (status < 300) return;
      const hint =
        status < 400
          ? 'Redirects are not followed: set `webhook.url` to the final address.'
          : "See the receiver's log. The records wait in the outbox.";
      throw failure(`answered ${status}`, hint, !MAY_BE_THE_RECORD.has(status));
    },
  };
}
