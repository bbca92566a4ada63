// Order messages that failed are kept for some days, and replayed for compensation while they are unexpired.
// Any number of consumers may run at once, and the number of days can change while they do.
//
//   node examples/failed-orders.js fail A-1001 "Card declined"
//   node examples/failed-orders.js list
//   node examples/failed-orders.js keep 30          # add --yes if the change is held
//   node examples/failed-orders.js replay
import { shelflife } from 'shelflife';

const DEFAULT_DAYS = 7;
// `since` and `keep`, unlike a stamped deadline, let a change reach the messages that are already stored.
const keeping = (days) => ({ orders: { since: 'failedAt', keep: `${days}d` } });

const shelf = shelflife({
  policies: {
    ...keeping(DEFAULT_DAYS),
    // A consumer that dies loses its claim. This must be longer than compensating one order can take.
    claims: { expireAt: 'expiresAt', ttl: '1m' },
    settings: { expireAt: 'expiresAt' },
  },
});
const orders = shelf.records('orders');
const claims = shelf.records('claims');
const settings = shelf.records('settings');

let daysInForce;

/** Takes up the number of days that any process has set. */
async function followSetting() {
  const days = (await settings.get('days')) ?? DEFAULT_DAYS;
  if (days !== daysInForce) await shelf.update(keeping(days));
  daysInForce = days;
}

async function keep(days, approve) {
  const [{ hold, error }] = await shelf.update(keeping(days), { approve });
  if (hold || error) {
    console.error(`Not changed. ${(hold ?? error).message}${hold ? ' Add --yes to go ahead.' : ''}`);
    process.exitCode = 1;
    return;
  }
  await settings.set('days', days);
  console.log(`Failed orders are now kept for ${days} days.`);
}

async function compensate(id, { reason }) {
  // A real consumer refunds here, with the id as its idempotency key: it may die before the message is deleted.
  console.log(`Compensated ${id}: ${reason}`);
}

async function replay() {
  for await (const { id } of orders) {
    await followSetting();
    if (!(await claims.set(id, process.pid, { ifAbsent: true }))) continue;
    try {
      // Since it was listed, it may have expired, or another consumer may have finished it.
      const message = await orders.get(id);
      if (!message) continue;
      await compensate(id, message);
      await orders.delete(id);
    } finally {
      await claims.delete(id);
    }
  }
  await shelf.sweep();
}

async function list() {
  for await (const { id, value, deadline } of orders) {
    console.log(`${id}: ${value.reason} (until ${deadline.toISOString()})`);
  }
  console.log(`Failed orders are kept for ${daysInForce} days.`);
}

const [command = 'list', first = '', second] = process.argv.slice(2);
try {
  await followSetting();
  if (command === 'fail' && first) await orders.set(first, { reason: second ?? 'Unknown' });
  else if (command === 'keep' && /^\d{1,5}$/.test(first)) await keep(Number(first), second === '--yes');
  else if (command === 'replay') await replay();
  else if (command === 'list') await list();
  else {
    console.error('Usage: failed-orders.js fail ID [REASON] | list | keep DAYS [--yes] | replay');
    process.exitCode = 2;
  }
} finally {
  await shelf.close();
}
