// An application in another process, with the driver's default busy timeout. Reports its slowest write.
import Database from 'better-sqlite3';

const insert = new Database(process.argv[2]).prepare('INSERT INTO visits VALUES (?)');
let slowest = 0;

const timer = setInterval(() => {
  const started = performance.now();
  insert.run(Date.now());
  slowest = Math.max(slowest, performance.now() - started);
}, 10);

process.send('ready');
process.once('message', () => {
  clearInterval(timer);
  process.send(slowest, () => process.disconnect());
});
