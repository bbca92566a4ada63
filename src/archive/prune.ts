import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { constants, gunzipSync } from 'node:zlib';
import { isApproved } from '../engine/approval.ts';
import type { Core } from '../engine/core.ts';
import { MINUTE } from '../policy/duration.ts';
import type { Policy } from '../policy/policy.ts';
import { archiveError, folderOf, lineStart, listFiles, UNFINISHED, untilOf } from './archive-file.ts';

async function isArchiveOf(policy: string, path: string): Promise<boolean> {
  try {
    const start = await buffer(createReadStream(path, { end: 2047 }));
    return (
      start.length === 0 ||
      gunzipSync(start, { finishFlush: constants.Z_SYNC_FLUSH }).toString().startsWith(lineStart(policy))
    );
  } catch {
    return false;
  }
}

const endedBy = (names: readonly string[], time: number): string[] =>
  names.filter((name) => (untilOf(name) ?? Number.POSITIVE_INFINITY) <= time);

function remove(folder: string, name: string): Promise<void> {
  return rm(join(folder, name), { force: true }).catch((error) => {
    throw archiveError('pruned', folder, error);
  });
}

/** Deletes the files that are past `keep`: only those whose name and first line both say so. */
async function pruneExpired(core: Core, policy: Policy, keep: number): Promise<void> {
  const folder = folderOf(policy);
  const names = (await listFiles(folder)) ?? [];
  // The running clock is free to read. The one for deleting, and the ledger, may be billed.
  if (endedBy(names, (await core.clock.now()) - keep).length === 0) return;
  const entry = await core.ledger.policy(policy.name);
  if (entry.paused || !isApproved(entry, policy)) return;
  for (const name of endedBy(names, (await core.clock.cutoff()) - keep)) {
    if (await isArchiveOf(policy.name, join(folder, name))) await remove(folder, name);
  }
}

/**
 * Deletes the files that a killed process had only begun. Their records never left the outbox. Should the writer be
 * alive after all, it fails to rename its file, and writes the batch again.
 */
async function pruneUnfinished(core: Core, folder: string): Promise<void> {
  const names = (await listFiles(folder, UNFINISHED)) ?? [];
  for (const name of endedBy(names, (await core.clock.now()) - MINUTE)) await remove(folder, name);
}

/** Deletes what is no longer wanted in the policy's archive, if it has one. */
export async function pruneArchive(core: Core, policy: Policy): Promise<void> {
  if (!policy.archive) return;
  await pruneUnfinished(core, folderOf(policy));
  if (policy.archive.keep !== undefined) await pruneExpired(core, policy, policy.archive.keep);
}
