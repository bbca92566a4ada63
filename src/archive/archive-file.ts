import { hash, randomBytes } from 'node:crypto';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Item } from '../engine/outbox/entry.ts';
import { ShelflifeError } from '../policy/error.ts';
import type { Policy } from '../policy/policy.ts';

export const VERSION = 1;
export const EXTENSION = '.jsonl.gz';
/** A file has this after its name until its first batch is on disk. */
export const UNFINISHED = '.part';
const NAME = /^until-(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z-[0-9a-f]{12}\.jsonl\.gz(?:\.part)?$/;

/** The policy's own folder in `archive.dir`. A name that could mean anything else in a path is spelled plainly. */
export function folderOf({ name, archive }: Policy): string {
  if (!archive) {
    throw new ShelflifeError('USAGE', `The policy "${name}" has no archive.`, {
      hint: 'Only records that expire under `archive: { dir }` can be restored.',
    });
  }
  const plain = name.replace(/[^\p{L}\p{N}_-]/gu, '_');
  const safe = plain === name && name.length <= 50;
  return join(archive.dir, safe ? name : `${[...plain].slice(0, 40).join('')}.${hash('sha256', name).slice(0, 12)}`);
}

/** All that a file holds is written before `until`, a whole second. */
export function fileName(until: number): string {
  const time = new Date(until).toISOString().replace(/[-:]|\.000/g, '');
  return `until-${time}-${randomBytes(6).toString('hex')}${EXTENSION}`;
}

/** Undefined for a name that shelflife did not give. */
export function untilOf(name: string): number | undefined {
  const time = NAME.test(name) ? Date.parse(name.replace(NAME, '$1-$2-$3T$4:$5:$6Z')) : Number.NaN;
  return Number.isNaN(time) ? undefined : time;
}

/** The names of the plain files in a folder, oldest first. Undefined if there is no such folder. */
export async function listFiles(folder: string, ending = EXTENSION): Promise<string[] | undefined> {
  try {
    const found = await readdir(folder, { withFileTypes: true });
    return found
      .filter((entry) => entry.isFile() && entry.name.endsWith(ending))
      .map(({ name }) => name)
      .sort();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw archiveError('read', folder, error);
  }
}

export function archiveError(verb: 'read' | 'written' | 'pruned', folder: string, cause: unknown): ShelflifeError {
  const { code, message } = cause as NodeJS.ErrnoException;
  const full = code === 'ENOSPC' || code === 'EDQUOT';
  const fix = full ? 'Free some space.' : 'Check `archive.dir` and its permissions.';
  return new ShelflifeError(
    verb === 'written' ? 'DELIVERY' : 'STORE',
    `The archive in ${folder} cannot be ${verb}: ${full ? 'the disk is full' : message}.`,
    { hint: verb === 'written' ? `${fix} Deleting waits until then, and nothing is lost.` : fix, cause },
  );
}

/** How every line of a policy's files starts. */
export const lineStart = (policy: string): string => `{"shelflife":${VERSION},"policy":${JSON.stringify(policy)},`;

/** A line of an archive, parsed. */
export interface Line {
  readonly shelflife: number;
  readonly policy: string;
  readonly store: string;
  readonly eventId: string;
  readonly collection: string;
  readonly id: string;
  /** Left out where it equals `id`. */
  readonly key?: string;
  readonly deadline: string;
  readonly removedAt: string;
  readonly uncertain?: true;
  /** Of a child: the expired record that it went with, and how many links lie between them. */
  readonly parent?: Item['root'];
  readonly depth?: number;
  /** Of a child's child: the event of the record that it points at. */
  readonly under?: string;
  readonly raw?: string;
  readonly data: unknown;
}

export function toLine(policy: string, store: string, item: Item): string {
  const { eventId, collection, id, key, uncertain, root, via, under, raw, data } = item;
  const about = JSON.stringify({
    store,
    eventId,
    collection,
    id,
    key: key === id ? undefined : key,
    deadline: new Date(item.deadline).toISOString(),
    removedAt: new Date(item.removedAt).toISOString(),
    uncertain,
    parent: root,
    depth: via && via.length / 2,
    under,
    raw,
  });
  return `${lineStart(policy)}${about.slice(1, -1)},"data":${data}}\n`;
}
