import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ShelflifeError } from '../policy/error.ts';
import type { Policy } from '../policy/policy.ts';
import { folderOf, type Line, listFiles, untilOf } from './archive-file.ts';
import { readArchive } from './archive-reader.ts';

const BATCH = { lines: 500, bytes: 2 ** 20 };

/** One policy's files as they were at one moment, to be read several times. */
export class ArchiveScan {
  readonly #policy: string;
  readonly #store: string;
  readonly #files: ReadonlyMap<string, number>;
  readonly #signal: AbortSignal | undefined;
  readonly #problems = new Map<string, string>();

  private constructor(policy: string, store: string, files: Map<string, number>, signal: AbortSignal | undefined) {
    this.#policy = policy;
    this.#store = store;
    this.#files = files;
    this.#signal = signal;
  }

  /** Leaves out the files that were finished before `from`. */
  static async open(policy: Policy, store: string, from: number, signal?: AbortSignal): Promise<ArchiveScan> {
    const folder = folderOf(policy);
    const names = await listFiles(folder);
    if (!names) {
      throw new ShelflifeError('NO_COLLECTION', `There is no archive at ${folder}.`, {
        hint: 'Run this on the host that deleted the records, or check `archive.dir`.',
      });
    }
    const files = new Map<string, number>();
    for (const name of names.filter((one) => (untilOf(one) ?? from) >= from)) {
      const path = join(folder, name);
      // A file may expire between the listing and this.
      const found = await stat(path).catch(() => undefined);
      if (found) files.set(path, found.size);
    }
    return new ArchiveScan(policy.name, store, files, signal);
  }

  get damaged(): { file: string; message: string }[] {
    return [...this.#problems].map(([file, message]) => ({ file, message }));
  }

  /** Gives the lines in batches. What cannot be read is noted in `damaged`, and passed over. */
  async *read(): AsyncGenerator<Line[]> {
    let batch: Line[] = [];
    let size = 0;
    for (const [path, length] of this.#files) {
      for await (const { lines, problem, bytes } of readArchive(path, length)) {
        if (this.#signal?.aborted) return;
        const own = lines.filter(({ policy }) => policy === this.#policy);
        const foreign = own.find(({ store }) => store !== this.#store);
        const wrong = foreign ? `It holds records of ${foreign.store}, and this is ${this.#store}.` : problem;
        if (wrong && !this.#problems.has(path)) this.#problems.set(path, wrong);
        for (const line of own) if (line.store === this.#store) batch.push(line);
        size += bytes;
        if (batch.length < BATCH.lines && size < BATCH.bytes) continue;
        yield batch;
        [batch, size] = [[], 0];
      }
    }
    if (batch.length > 0) yield batch;
  }
}
