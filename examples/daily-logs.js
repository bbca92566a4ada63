// Logs that are kept for 15 days, to the end of the day in Shanghai, whatever the zone of the host.
//
//   node examples/daily-logs.js "Disk is nearly full"   # adds a line, then lists
//   node examples/daily-logs.js                         # lists
import { randomUUID } from 'node:crypto';
import { shelflife } from 'shelflife';

const timeZone = 'Asia/Shanghai';
const shelf = shelflife({ policies: { logs: { expireAt: 'expiresAt', ttl: '15d', endOf: 'day', timeZone } } });
const logs = shelf.records('logs');
// Swedish writes times as 2030-01-31 23:59:00.
const local = (time) => new Date(time).toLocaleString('sv', { timeZone });

try {
  const message = process.argv.slice(2).join(' ');
  if (message) {
    const at = (await shelf.now()).toISOString();
    // Records are listed by id, so an id that starts with the time keeps the lines in order.
    await logs.set(`${at} ${randomUUID()}`, { at, message });
  }

  let count = 0;
  for await (const { value, deadline } of logs) {
    console.log(`${local(value.at)}  ${value.message}  (kept until ${local(deadline)})`);
    count++;
  }

  // The list already leaves out expired lines. This frees their space; a server would call shelf.start() instead.
  const { removed } = await shelf.sweep();
  console.log(`Lines kept: ${count}. Expired lines deleted: ${removed}. Times are in ${timeZone}.`);
} finally {
  await shelf.close();
}
