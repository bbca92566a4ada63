import { type Command, Option } from 'commander';
import { discardParked, forgetHandler, listParked, type ParkedRecord } from '../../engine/outbox/parked.ts';
import { counted } from '../../engine/wording.ts';
import { plain, print, printJson } from '../output.ts';
import { withShelf } from '../session.ts';
import { table } from '../table.ts';

interface Options {
  dryRun?: boolean;
  discard?: boolean;
  forgetHandler?: boolean;
}

const MOST_SHOWN = 50;

function describeParked(parked: readonly ParkedRecord[]): string {
  if (parked.length === 0) return 'No record is parked.';
  const rows = parked.slice(0, MOST_SHOWN).map(({ id, collection, error }) => [id, collection, error]);
  const rest = parked.length > MOST_SHOWN ? '; --json lists them all' : '';
  return `${table(['id', 'collection', 'last failure'], rows)}\n\n${counted(parked.length)} parked${rest}.`;
}

export function define(command: Command): void {
  command
    .argument('<policy>')
    .addOption(
      new Option('--dry-run', 'list the parked records and why they failed').conflicts(['discard', 'forgetHandler']),
    )
    .addOption(new Option('--discard', 'give up on the parked records').conflicts('forgetHandler'))
    .option('--forget-handler', "say that the policy's onExpire handler is gone for good")
    .action((policy: string) =>
      withShelf<Options>(command, async ({ shelf, core, options }) => {
        const say = (result: object, text: string): true => {
          if (options.json) printJson({ policy, ...result });
          else print(text);
          return true;
        };
        if (options.dryRun) {
          const parked = await listParked(core, policy);
          return say({ parked }, describeParked(parked));
        }
        if (options.discard) {
          const discarded = await discardParked(core, policy);
          return say({ discarded }, `Discarded ${counted(discarded, 'parked record')}.`);
        }
        if (options.forgetHandler) {
          const discarded = await forgetHandler(core, policy);
          const text = `${plain(policy)} has no handler now. Discarded ${counted(discarded)} that waited for it.`;
          return say({ discarded }, text);
        }
        const retried = await shelf.retry(policy);
        const text = `Put ${counted(retried)} back in line, for the worker or the next sweep to deliver.`;
        return say({ retried }, retried > 0 ? text : 'No record is parked.');
      }),
    );
}
