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
  /** Records and children that were left as they are, since their id or another unique key is in use. */
  readonly existing: number;
  /** Children that were restored with their parents, and those that were not since the parent is elsewhere or absent. */
  readonly children: number;
  readonly childrenLeft: number;
  readonly refused: readonly Refused[];
  readonly damaged: readonly { readonly file: string; readonly message: string }[];
}

const digest = (text: string): string => hash('sha256', text, 'buffer').toString('latin1', 0, 12);
const identityOf = (line: Line): string => digest(`${line.collection}\0${line.key ?? line.id}`);

/** True once for each record: at the line of its last version. */
function takeLast(last: Map<string, number>, line: Line): boolean {
  const identity = identityOf(line);
  return last.get(identity) === Date.parse(line.removedAt) && last.delete(identity);
}

/** A subcollection moves with its parent. A child by foreign key would be left pointing at nothing. */
function childHome({ collection, parent }: Line, into: string | undefined): string | undefined {
  if (into === undefined || into === parent?.collection) return collection;
  const below = collection.startsWith(`${parent?.collection}/${parent?.id}/`);
  return below ? into + collection.slice(parent?.collection.length) : undefined;
}

function toVersion({ id, key = id, data, raw }: Line, collection: string): Version {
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
 * Reads the archive once to choose the last version of each record, once to restore those, and likewise for each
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
  let deepest = 0;
  /** When the last version of each wanted record was removed. */
  async function lastVersions(wanted: (line: Line) => boolean): Promise<Map<string, number>> {
    const last = new Map<string, number>();
    for await (const lines of archive.read()) {
      for (const line of lines) {
        deepest = Math.max(deepest, line.depth ?? 0);
        if (!wanted(line)) continue;
        const identity = identityOf(line);
        last.set(identity, Math.max(last.get(identity) ?? 0, Date.parse(line.removedAt)));
      }
    }
    return last;
  }

  const tally = { restored: 0, existing: 0, children: 0, childrenLeft: 0 };
  /** By event: whether that record is now in the database, so that its children may follow. */
  const back = new Map<string, boolean>();
  const note = ({ eventId }: Line, placed?: Placed): void => {
    if (deepest > 0) back.set(digest(eventId), placed === 'inserted' || placed === 'same');
  };

  const roots = await lastVersions(isWanted);
  const found = roots.size;
  for await (const lines of archive.read()) {
    const chosen = lines.filter((line) => isWanted(line) && takeLast(roots, line));
    const versions = chosen.map((line) => toVersion(line, into ?? line.collection));
    const placed = await placement.place(versions, { own: true, compare: deepest > 0 });
    for (const [index, line] of chosen.entries()) {
      if (placed[index] !== 'refused') tally[placed[index] === 'inserted' ? 'restored' : 'existing']++;
      note(line, placed[index]);
    }
    onProgress?.({ done: found - roots.size, total: found });
  }

  for (let depth = 1; depth <= deepest && back.size > 0; depth++) {
    const isParentBack = (line: Line): boolean | undefined =>
      line.depth === depth ? back.get(digest(line.under ?? line.parent?.eventId ?? '')) : undefined;
    const homeOf = (line: Line): string | undefined => (isParentBack(line) ? childHome(line, into) : undefined);
    const children = await lastVersions((line) => homeOf(line) !== undefined);
    for await (const lines of archive.read()) {
      const chosen: Line[] = [];
      for (const line of lines.filter((one) => isParentBack(one) !== undefined)) {
        const hasHome = homeOf(line) !== undefined;
        if (hasHome && takeLast(children, line)) chosen.push(line);
        else if (back.has(digest(line.eventId))) continue;
        else tally[hasHome ? 'existing' : 'childrenLeft']++;
        note(line);
      }
      const versions = chosen.map((line) => toVersion(line, homeOf(line) as string));
      const placed = await placement.place(versions, { compare: true });
      for (const [index, line] of chosen.entries()) {
        if (placed[index] === 'inserted') tally.children++;
        if (placed[index] === 'taken') tally.existing++;
        note(line, placed[index]);
      }
      onProgress?.({ done: back.size, total: back.size });
    }
  }

  const { refused } = placement;
  const { damaged } = archive;
  const stopped = signal?.aborted ?? false;
  const ok = refused.length + damaged.length === 0 && !stopped && (id === undefined || found > 0);
  return { ok, policy: name, dryRun, stopped, found, ...tally, refused, damaged };
}
