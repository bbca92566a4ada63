// A worker whose handler appends each event to a file. It kills itself some milliseconds after its first step.
import { appendFileSync } from 'node:fs';
import { loadConfig, shelflife } from '../../dist/index.js';

const shelf = shelflife(loadConfig());
shelf.store.tuning.firstStep = shelf.store.tuning.largestStep = 10;
shelf.onExpire('boards', (records) => {
  appendFileSync('events.jsonl', records.map((record) => `${JSON.stringify(record)}\n`).join(''));
});
shelf.on('removed', () => setTimeout(() => process.kill(process.pid, 'SIGKILL'), Number(process.argv[2])));
await shelf.sweep({ approve: true });
await shelf.close();
