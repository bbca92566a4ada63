import type { Command } from 'commander';
import type { Explanation } from '../../doctor/explain.ts';
import { paint, plain, print, printJson } from '../output.ts';
import { withShelf } from '../session.ts';

function printExplanation({ id, collection, rule, field, stored, deadline, message, notes }: Explanation): void {
  const rows = {
    record: `${id} in ${collection}`,
    policy: rule,
    stored: stored && `${field} = ${stored}`,
    deadline: deadline?.utc,
    local: deadline?.local === deadline?.utc ? undefined : deadline?.local,
  };
  for (const [label, text] of Object.entries(rows)) if (text) print(`${paint('dim', label.padEnd(10))}${plain(text)}`);
  print(`\n${paint('bold', plain(message))}`);
  for (const note of notes) print(plain(note));
}

export function define(command: Command): void {
  command
    .argument('<policy>', "the policy's name")
    .argument('<id>', "the record's id")
    // Every push id starts with a dash.
    .allowUnknownOption()
    .action((policy: string, id: string) =>
      withShelf(command, async ({ shelf, options }) => {
        const explanation = await shelf.explain(policy, id);
        (options.json ? printJson : printExplanation)(explanation);
        return explanation.state !== 'absent';
      }),
    );
}
