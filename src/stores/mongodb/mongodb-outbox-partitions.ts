import { randomBytes } from 'node:crypto';
import type { Intake, OutboxStore, Taken } from '../../engine/outbox/outbox-store.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { CODES, onCode } from './mongodb-errors.ts';
import { listCollections } from './mongodb-layout.ts';
import type { Mover, Selection } from './mongodb-outbox-move.ts';

const ASIDE = /^_shelflife_closing\.[0-9a-f]{8}\./;

/**
 * A drop has no condition, so it could take a late write with it. An emptied partition is therefore renamed first,
 * to a name that no one writes to, and emptied once more. A still later write makes a new partition.
 */
export function partitionEmptier(connection: MongodbConnection, mover: Mover): Pick<OutboxStore, 'empty' | 'closing'> {
  const asides = async (): Promise<string[]> => (await listCollections(connection, ASIDE)).map(({ name }) => name);

  return {
    closing: async () => (await asides()).map((name) => name.replace(ASIDE, '')),

    async empty(partition, deadline, limit, intake) {
      const named = (records: readonly Taken[]): Taken[] => records.map((one) => ({ ...one, collection: partition }));
      const underItsName: Intake = {
        ...intake,
        pack: (records) => intake.pack(named(records)),
        intend: (records, remove) => intake.intend(named(records), remove),
      };
      async function moveSome(collection: string): Promise<number | undefined> {
        const options = { projection: { _id: 1 }, limit, batchSize: limit + 1 };
        const found = await connection.on(collection, (all) => all.find({}, options).toArray());
        const ids = found.map(({ _id }) => _id);
        const selection: Selection = {
          collection,
          byIds: async (some) => [{ _id: { $in: some } }, {}],
          causeOf: () => ({ deadline }),
        };
        return ids.length > 0 ? (await mover.move(selection, ids, underItsName)).length : undefined;
      }

      const moved = await moveSome(partition);
      if (moved !== undefined) return moved;
      const renamed = `_shelflife_closing.${randomBytes(4).toString('hex')}.${partition}`;
      await connection.on(partition, (all) => all.rename(renamed)).catch(onCode(CODES.noNamespace, undefined));
      for (const aside of (await asides()).filter((name) => name.replace(ASIDE, '') === partition)) {
        const late = await moveSome(aside);
        if (late !== undefined) return late;
        await connection.on(aside, (all) => all.drop()).catch(onCode(CODES.noNamespace, false));
      }
      return undefined;
    },
  };
}
