import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { constants, gunzipSync } from 'node:zlib';
import type { Core } from '../engine/core.ts';
import type { Policy } from '../policy/policy.ts';
import { archiveError, folderOf, lineStart, listFiles, untilOf } from './archive-file.ts';

async function isArchiveOf(policy: string, path: string): Promise<boolean> {
  try {
    const start = await buffer(createReadStream(path, { end: 2047 }));
    return gunzipSync(start, { finishFlush: constants.Z_SYNC_FLUSH }).toString().startsWith(lineStart(policy));
  } catch {
    return false;
  }
}

/** Deletes the policy's files that are past `archive.keep`: only those whose name and first line both say so. */
export async function pruneArchive(core: Core, policy: Policy): Promise<void> {
  const keep = policy.archive?.keep;
  if (keep === undefined) return;
  const folder = folderOf(policy);
  const names = (await listFiles(folder)) ?? [];
  const endedBy = (time: number): string[] =>
    names.filter((name) => (untilOf(name) ?? Number.POSITIVE_INFINITY) + keep <= time);
  // The running clock is free to read. The one for deleting, and the ledger, may be billed.
  if (endedBy(await core.clock.now()).length === 0 || (await core.ledger.policy(policy.name)).paused) return;
  for (const name of endedBy(await core.clock.cutoff())) {
    const path = join(folder, name);
    if (!(await isArchiveOf(policy.name, path))) continue;
    await rm(path, { force: true }).catch((error) => {
      throw archiveError('pruned', folder, error);
    });
  }
}
