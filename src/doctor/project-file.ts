import { randomUUID } from 'node:crypto';
import { chmod, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ShelflifeError } from '../policy/error.ts';
import { JsonFile } from './json-file.ts';

/** A file of the user's project, as it is and as it should be. */
export interface FileEdit {
  readonly path: string;
  /** Undefined if there is no such file yet. */
  readonly before: string | undefined;
  readonly after: string;
  /** One line for each entry that changes. */
  readonly entries: readonly { readonly collection: string; readonly description: string }[];
  /** The command that makes it take effect. */
  readonly deploy: string;
}

export async function readIfThere(path: string): Promise<string | undefined> {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(await readFile(path));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw new ShelflifeError('CONFIG', `${path} cannot be read: ${(cause as Error).message}`, {
      hint: 'It must be a UTF-8 file.',
      cause,
    });
  }
}

/** The nearest firebase.json at or above a folder, as the Firebase CLI finds it. */
export async function findFirebaseJson<T>(dir: string): Promise<{ dir: string; config: T } | undefined> {
  const path = join(dir, 'firebase.json');
  const text = await readIfThere(path);
  if (text !== undefined) return { dir, config: new JsonFile<T>(path, text).value };
  return dirname(dir) === dir ? undefined : findFirebaseJson(dirname(dir));
}

/** Replaces the file in one step, unless someone has changed it since it was read. */
export async function writeEdit({ path, before, after }: FileEdit): Promise<void> {
  if ((await readIfThere(path)) !== before) {
    throw new ShelflifeError('BUSY', `${path} has changed since it was read.`, { hint: 'Run apply again.' });
  }
  const target = before === undefined ? path : await realpath(path);
  const draft = `${target}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, after, { flush: true });
    if (before !== undefined) await chmod(draft, (await stat(target)).mode);
    await rename(draft, target);
  } catch (cause) {
    await rm(draft, { force: true });
    throw new ShelflifeError('PERMISSION', `${path} cannot be written: ${(cause as Error).message}`, { cause });
  }
}
