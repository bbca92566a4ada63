import { access, constants, type FileHandle, mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Item } from '../engine/outbox/entry.ts';
import { HOUR, SECOND } from '../policy/duration.ts';
import type { Policy } from '../policy/policy.ts';
import { archiveError, fileName, folderOf, toLine, UNFINISHED } from './archive-file.ts';

const LARGEST_FILE = 8 * 2 ** 20;
const compress = promisify(gzip);

async function using<T>(opening: Promise<FileHandle>, work: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await opening;
  return work(file).finally(() => file.close());
}

/** A new name is durable only once its folder is. Windows cannot open a folder, and needs no such step. */
async function syncFolder(folder: string): Promise<void> {
  if (process.platform !== 'win32') await using(open(folder, 'r'), (handle) => handle.sync());
}

async function makeFolder(folder: string): Promise<void> {
  const first = await mkdir(folder, { recursive: true, mode: 0o700 });
  for (let made = folder; first !== undefined && made.length >= first.length; made = dirname(made)) {
    await syncFolder(dirname(made));
  }
}

/** Makes the policy's folder, so that a wrong `dir` shows before anything is deleted. */
export async function prepareArchive(policy: Policy): Promise<void> {
  const folder = folderOf(policy);
  try {
    await makeFolder(folder);
    await access(folder, constants.W_OK);
  } catch (error) {
    throw archiveError('written', folder, error);
  }
}

interface Current {
  readonly folder: string;
  readonly path: string;
  readonly until: number;
  readonly size: number;
}

/** Appends each batch to a file of its own making, as one whole gzip member. */
export class ArchiveWriter {
  #current: Current | undefined;

  /** Resolves once the items are on disk. */
  async append(policy: Policy, store: string, items: readonly Item[], now: number): Promise<void> {
    const folder = folderOf(policy);
    const member = await compress(items.map((item) => toLine(policy.name, store, item)).join(''), { level: 1 });
    const current = this.#current;
    this.#current = undefined;
    const usable = current?.folder === folder && now < current.until && current.size < LARGEST_FILE;
    try {
      this.#current = (usable && (await extend(current, member))) || (await begin(policy, folder, member, now));
    } catch (error) {
      throw archiveError('written', folder, error);
    }
  }
}

/**
 * Undefined if the file has been moved or deleted since.
 *
 * The member's first byte is a zero until all the rest is written. To gzip, a zero after a member ends the file, so
 * neither a kill nor a reader meets half a batch, and a member that is cut short is always damage.
 */
async function extend(current: Current, member: Buffer): Promise<Current | undefined> {
  try {
    return await using(open(current.path, constants.O_WRONLY | constants.O_APPEND), async (file) => {
      if ((await file.stat()).size !== current.size) return undefined;
      try {
        await file.appendFile(Buffer.from(member).fill(0, 0, 1));
        await using(open(current.path, 'r+'), (placed) => placed.write(member, 0, 1, current.size));
        await file.sync();
      } catch (error) {
        await file.truncate(current.size);
        throw error;
      }
      return { ...current, size: current.size + member.length };
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

async function begin(policy: Policy, folder: string, member: Buffer, now: number): Promise<Current> {
  // A file goes when its last record may, so its first outstays `keep` by this much at most.
  const span = Math.min(HOUR, (policy.archive?.keep ?? Number.POSITIVE_INFINITY) / 10);
  const until = (Math.floor((now + span) / SECOND) + 1) * SECOND;
  const path = join(folder, fileName(until));
  await makeFolder(folder);
  const draft = path + UNFINISHED;
  await using(open(draft, 'wx', 0o600), async (file) => {
    try {
      await file.writeFile(member);
      await file.sync();
    } catch (error) {
      await rm(draft, { force: true });
      throw error;
    }
  });
  await rename(draft, path);
  await syncFolder(folder);
  return { folder, path, until, size: member.length };
}
