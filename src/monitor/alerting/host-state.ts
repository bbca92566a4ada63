import { createHash } from 'node:crypto';
import { closeSync, existsSync, openSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { State } from '../../engine/store.ts';
import { SECOND } from '../../policy/duration.ts';

/** A lock is held for microseconds. One this old was left by a process that died. */
const ABANDONED = 5 * SECOND;

function fileOf(key: string): string {
  const name = createHash('sha256').update(`${process.getuid?.()} ${key}`).digest('hex').slice(0, 24);
  return join(tmpdir(), `shelflife-alert-${name}.json`);
}

const read = (file: string): string | undefined => (existsSync(file) ? readFileSync(file, 'utf8') : undefined);

/** The lock is also the draft of the next text, so one rename both writes and unlocks. */
async function swapFile(file: string, expected: string | undefined, next: string | undefined): Promise<boolean> {
  const lock = `${file}.lock`;
  let draft: number;
  try {
    draft = openSync(lock, 'wx', 0o600);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    const lockedAt = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.abs(Date.now() - lockedAt) > ABANDONED) rmSync(lock, { force: true });
    return sleep(20, false);
  }
  writeFileSync(draft, next ?? '');
  closeSync(draft);
  const matches = read(file) === expected;
  if (matches && next !== undefined) {
    renameSync(lock, file);
  } else {
    if (matches) rmSync(file, { force: true });
    rmSync(lock);
  }
  return matches;
}

/**
 * State that the processes of one host share without the database, in its temporary folder. Where that cannot be
 * used it is this process's alone, since an alert that is sent twice is better than none.
 */
export function hostState(): State {
  let memory: Map<string, string | undefined> | undefined;
  return {
    async get(key) {
      try {
        if (!memory) return read(fileOf(key));
      } catch {
        memory = new Map();
      }
      return memory.get(key);
    },
    list: () => Promise.reject(new Error('Files are named by a hash of their key, so keys cannot be listed.')),
    async swap(key, expected, next) {
      try {
        if (!memory) return await swapFile(fileOf(key), expected, next);
      } catch {
        memory = new Map();
      }
      memory.set(key, next);
      return true;
    },
  };
}
