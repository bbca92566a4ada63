// What the command costs to start.
import { MAIN, node } from './support/command.js';
import { inTurns } from './support/measure.js';

export default async function run(report) {
  const [ours, value] = await inTurns(
    [
      [MAIN, '--help'],
      ['-e', ''],
    ],
    (args) => node(args),
    { rounds: 11 },
  );
  const row = { name: 'shelflife --help', unit: 'ms', ours, better: 'lower' };
  report({ ...row, goal: 150 });
  report({ ...row, peer: { name: 'node, doing nothing', value } });
}
