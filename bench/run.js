// `npm run bench [-- NAME...]` runs each bench/*.bench.js whose name contains a NAME, one after the other.
// A file's default export is `async (report) => {}`; it calls `report(row)` for each figure.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';

const wanted = process.argv.slice(2);
const files = readdirSync(new URL('.', import.meta.url))
  .filter((file) => file.endsWith('.bench.js'))
  .filter((file) => wanted.length === 0 || wanted.some((name) => file.includes(name)));
if (files.length === 0) throw new Error(`No benchmark is named ${wanted.join(' or ')}.`);

const figure = (value) => value.toLocaleString('en', { maximumSignificantDigits: 3 });

/**
 * A row is `{ name, unit, ours, peer?: { name, value }, better: 'higher' | 'lower', goal? }`.
 * With a peer, `goal` is the least ratio in our favour; without one, it is the bound on `ours`.
 */
function toCells({ name, unit, ours, peer, better, goal }) {
  const higher = better === 'higher';
  const ratio = peer && (higher ? ours / peer.value : peer.value / ours);
  const met = peer ? ratio >= goal : higher ? ours >= goal : ours <= goal;
  return [
    name,
    `${figure(ours)} ${unit}`,
    peer ? `${peer.name}: ${figure(peer.value)} ${unit}` : '',
    peer ? `${figure(ratio)}×` : '',
    goal === undefined ? '' : `${met ? 'met' : 'MISSED'}: ${figure(goal)}${peer ? '×' : ` ${unit}`}`,
  ];
}

if (files.length > 1) {
  // Each gets a process of its own, as the heap and the compiled code that one leaves slow the next.
  for (const file of files) execFileSync(process.execPath, [process.argv[1], file], { stdio: 'inherit' });
} else {
  const machine = `Node ${process.version}, ${process.arch}, ${cpus().length} cores, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`\n${files[0].replace('.bench.js', '')} (${machine})`);
  const { default: run } = await import(`./${files[0]}`);
  // Each row is printed as it comes, since a file can take minutes.
  await run((row) => console.log(`  ${toCells(row).filter(Boolean).join(' | ')}`));
}
