// Sweeps the config that it is given as JSON, and prints the rate and the peak memory.
import { shelflife } from 'shelflife';
import { peak } from './peak.js';

const shelf = shelflife(JSON.parse(process.argv[2]));
await shelf.now();
const { ok, removed, took, policies } = await shelf.sweep({ approve: true });
await shelf.close();
if (!ok) throw new Error(JSON.stringify(policies));
console.log(JSON.stringify({ removed, rate: removed / (took / 1000), memory: peak() / 1024 }));
