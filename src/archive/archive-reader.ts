import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { type Line, VERSION } from './archive-file.ts';

/** How each gzip member that shelflife writes begins. Past a damaged one, the next is found by this. */
const MEMBER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0]);
const LARGEST_MEMBER = 500 * 2 ** 20;
const TEXTS = ['policy', 'store', 'eventId', 'collection', 'id', 'deadline', 'removedAt'] as const;
const expand = promisify(gunzip);

/** The lines of one member that has passed its checksum, what was wrong, and how many bytes of the file it took. */
export interface Piece {
  readonly lines: readonly Line[];
  readonly problem: string | undefined;
  readonly bytes: number;
}

function parse(text: string): Line | string {
  const unreadable = 'A line is not an archived record.';
  try {
    const line = JSON.parse(text) as Line;
    if (line.shelflife > VERSION) return `It has format version ${line.shelflife}: upgrade shelflife.`;
    const whole = line.shelflife === VERSION && TEXTS.every((key) => typeof line[key] === 'string') && 'data' in line;
    return whole ? line : unreadable;
  } catch {
    return unreadable;
  }
}

async function readMember(member: Buffer, start: number): Promise<Piece> {
  const bytes = member.length;
  try {
    const text = (await expand(member, { maxOutputLength: LARGEST_MEMBER })).toString();
    const parsed = text.split('\n').filter(Boolean).map(parse);
    const lines = parsed.filter((line) => typeof line !== 'string');
    return { lines, problem: parsed.find((line) => typeof line === 'string'), bytes };
  } catch (error) {
    const problem = `${bytes} bytes from byte ${start} cannot be read: ${(error as Error).message}.`;
    return { lines: [], problem, bytes };
  }
}

/** Reads a file's first `size` bytes, so that each reading of one that is still growing sees the same. */
export async function* readArchive(path: string, size: number): AsyncGenerator<Piece> {
  const file = await readFile(path).catch((error: Error) => error);
  if (file instanceof Error) {
    yield { lines: [], problem: `${file.message}.`, bytes: size };
    return;
  }
  for (let start = 0; start < Math.min(size, file.length); ) {
    const next = file.indexOf(MEMBER, start + 1);
    const end = next < 0 ? file.length : next;
    yield await readMember(file.subarray(start, end), start);
    start = end;
  }
}
