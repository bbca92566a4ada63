import { hash } from 'node:crypto';
import type { Core } from '../engine/core.ts';
import type { Version } from '../engine/outbox/outbox-store.ts';
import { ShelflifeError } from '../policy/error.ts';
import { readIso } from '../policy/iso-text.ts';
import type { Policy } from '../policy/policy.ts';
import type { Line } from './archive-file.ts';
import { ArchiveScan } from './archive-scan.ts';
import { type Placed, Placement } from './placement.ts';

export interface RestoreOptions {
  /** Only the record with this id, as text, and its children. */
  id?: string | undefined;
  /** Only records that were removed in this span, both ends included. Text with no zone is in the policy's. */
  from?: Date | string | undefined;
  to?: Date | string | undefined;
  /** Another collection to put them in. */
  into?: string | undefined;
  /** A new life from now, as in `'7d'`. */
  ttl?: string | undefined;
  /** Counts what would be restored, and writes nothing. */
  dryRun?: boolean | undefined;
  /** Ends the restore cleanly. Running it again goes on from there. */
  signal?: AbortSignal | undefined;
  /** Called as it goes, with the number of records seen to so far, out of `total`. */
  onProgress?: ((progress: { done: number; total: number }) => void) | undefined;
}

/** Records that were not restored, for one reason. */
export interface Refused {
  readonly count: number;
  /** A few of their ids. */
  readonly ids: readonly string[];
  readonly message: string;
  readonly hint: string;
}

export interface RestoreReport {
  /** False if a record was refused, a file is damaged, `id` was not found, or the restore was stopped. */
  readonly ok: boolean;
  readonly policy: string;
  readonly dryRun: boolean;
  readonly stopped: boolean;
  /** The distinct records in the archive that match, children apart. */
  readonly found: number;
  readonly restored: number;
  /** Records that were left as they are, since their id or another unique key is in use. */
  readonly existing: number;
  /** Children that were restored with their parents, and those that were not since the parent is elsewhere or absent. */
  readonly children: number;
  readonly childrenLeft: number;
  readonly refused: readonly Refused[];
  readonly damaged: readonly { readonly file: string; readonly message: string }[];
}

const digest = (text: string): string => hash('sha256', text, 'buffer').toString('latin1', 0, 12);
const identityOf = (line: Line): string => digest(`${line.collection}\0${line.key ?? line.id}`);

function toVersion({ collection, id, key = id, data, raw }: Line): Version {
  return { collection, id, key, raw, data: JSON.stringify(data) };
}

function readBound(name: 'from' | 'to', given: Date | string | undefined, { timeZone }: Policy): number {
  if (given === undefined) return name === 'from' ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
  if (given instanceof Date && !Number.isNaN(given.getTime())) return given.getTime();
  const text = String(given).trim();
  const reading = readIso(name === 'to' && text.length === 10 ? `${text}T23:59:59.999` : text, timeZone);
  if ('time' in reading) return reading.time;
  throw new ShelflifeError('USAGE', `${JSON.stringify(text)} is not a time that \`${name}\` can take.`, {
    hint: 'Write it like 2027-01-04, "2027-01-04 15:30" or 2027-01-04T15:30:00+08:00.',
  });
}

/**
 * Reads the archive once to choose the last version of each record, once to restore those, and once more for each
 * level of children. It keeps a short hash of each record in memory, and no contents.
 */
export async function restore(core: Core, name: string, options: RestoreOptions): Promise<RestoreReport> {
  const policy = core.policy(name);
  const { id, into, dryRun = false, signal, onProgress } = options;
  const [from, to] = [readBound('from', options.from, policy), readBound('to', options.to, policy)];
  if (from > to) throw new ShelflifeError('USAGE', '`from` is after `to`.', { hint: 'Swap them.' });
  const placement = new Placement(core, await core.store.outbox(), policy, options);
  const archive = await ArchiveScan.open(policy, core.store.dialect.title, from, signal);

  const isWanted = (line: Line): boolean => {
    const removedAt = Date.parse(line.removedAt);
    const named = id === undefined || id === line.id || id === `${line.collection}/${line.id}`;
    return !line.parent && named && removedAt >= from && removedAt <= to;
  };
  const newest = new Map<string, number>();
  let deepest = 0;
  for await (const lines of archive.read()) {
    for (const line of lines) {
      deepest = Math.max(deepest, line.depth ?? 0);
      if (!isWanted(line)) continue;
      const identity = identityOf(line);
      newest.set(identity, Math.max(newest.get(identity) ?? 0, Date.parse(line.removedAt)));
    }
  }

  const found = newest.size;
  const tally = { restored: 0, existing: 0, children: 0, childrenLeft: 0 };
  /** By event: whether that record is now in the database, so that its children may follow. */
  const parents = new Map<string, boolean>();
  const isBack = (placed: Placed | undefined): boolean => placed === 'inserted' || placed === 'same';
  for await (const lines of archive.read()) {
    const chosen = lines.filter((line) => {
      const identity = identityOf(line);
      return isWanted(line) && newest.get(identity) === Date.parse(line.removedAt) && newest.delete(identity);
    });
    const versions = chosen.map((line) => ({ ...toVersion(line), collection: into ?? line.collection }));
    const placed = await placement.place(versions, { own: true, compare: deepest > 0 });
    for (const [index, { eventId }] of chosen.entries()) {
      if (placed[index] !== 'refused') tally[placed[index] === 'inserted' ? 'restored' : 'existing']++;
      if (deepest > 0) parents.set(digest(eventId), isBack(placed[index]));
    }
    onProgress?.({ done: found - newest.size, total: found });
  }

  /** A subcollection moves with its parent. A child by foreign key would be left pointing at nothing. */
  const homeOf = ({ collection, parent }: Line): string | undefined => {
    if (into === undefined || into === parent?.collection) return collection;
    const below = collection.startsWith(`${parent?.collection}/${parent?.id}/`);
    return below ? into + collection.slice(parent?.collection.length) : undefined;
  };
  const seen = new Set<string>();
  const isNew = (identity: string): boolean => !seen.has(identity) && Boolean(seen.add(identity));
  for (let depth = 1; depth <= deepest && parents.size > 0; depth++) {
    for await (const lines of archive.read()) {
      const parentOf = (line: Line): boolean | undefined => parents.get(digest(line.parent?.eventId ?? ''));
      const ours = lines.filter((line) => line.depth === depth && parentOf(line) !== undefined);
      const versions = ours
        .filter((line) => isNew(identityOf(line)))
        .flatMap((line) => {
          const collection = parentOf(line) ? homeOf(line) : undefined;
          if (collection !== undefined) return [{ ...toVersion(line), collection }];
          tally.childrenLeft++;
          return [];
        });
      tally.children += (await placement.place(versions)).filter((placed) => placed === 'inserted').length;
      onProgress?.({ done: found + seen.size, total: found + seen.size });
    }
  }

  const { refused } = placement;
  const { damaged } = archive;
  const stopped = signal?.aborted ?? false;
  const ok = refused.length + damaged.length === 0 && !stopped && (id === undefined || found > 0);
  return { ok, policy: name, dryRun, stopped, found, ...tally, refused, damaged };
}
