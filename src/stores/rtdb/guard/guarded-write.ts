import type { Reference } from 'firebase-admin/database';
import type { Core } from '../../../engine/core.ts';
import { mustEvict } from '../../../engine/pending-edit.ts';
import { type Cover, coversOf, type Path, peek, type Scope } from './coverage.ts';
import { expiredIn, makeWay } from './make-way.ts';
import { spareOwnNode } from './own-node.ts';
import { PartialWrite } from './partial-write.ts';
import { type Change, stampRecords } from './stamping.ts';

/** Sends a write. `stamps` are further changes, which must be written together with it. */
export type Send = (stamps: readonly Change[]) => Promise<void>;

export interface Push {
  /** The key has just been made, so nothing is there to replace. */
  readonly isNew?: boolean;
  /** The write waits for this, and fails with it. */
  readonly after?: Promise<void> | undefined;
}

/** Where a write must wait for others: at the outermost record that it touches. */
export const placeOf = (covers: readonly Cover[], path: Path): Path =>
  path.slice(0, Math.min(...covers.map(({ depth }) => depth)));

export async function tellEngine(core: Core, covers: readonly Cover[]): Promise<void> {
  await Promise.all([...new Set(covers.map(({ policy }) => policy))].map((policy) => core.wrote(policy)));
}

/** A write may simply replace an expired record, unless that record is owed to the outbox or awaits an approval. */
async function evictIfOwed(core: Core, root: Reference, cover: Cover, path: Path): Promise<void> {
  if (!(await mustEvict(core, cover.policy))) return;
  const node = path.length > 0 ? root.child(path.join('/')) : root;
  await makeWay(core, async () => [[cover, expiredIn(cover, path, await peek(node), await core.clock.now())]]);
}

/** Stamps and checks the changes, clears expired records out of their way, and sends them. */
export async function write(
  scope: Scope,
  reference: Reference,
  changes: readonly Change[],
  send: Send,
  { isNew, after }: Push = {},
): Promise<void> {
  const { core } = scope;
  for (const { path } of changes) spareOwnNode(path);
  const covered = changes.map((change) => ({ change, covers: coversOf(core, change.path) }));
  const wholes: { cover: Cover; covers: Cover[]; change: Change }[] = [];
  const parts = new Map<string, { place: string; record: PartialWrite; changes: Change[] }>();
  const peers = new Map<string, PartialWrite[]>();
  for (const { change, covers } of covered) {
    for (const cover of change.path.at(-1) === '.priority' ? [] : covers) {
      if (change.path.length <= cover.depth) {
        wholes.push({ cover, covers, change });
        continue;
      }
      const place = change.path.slice(0, cover.depth).join('/');
      const name = `${place}#${cover.policy.name}`;
      const part = parts.get(name) ?? {
        place,
        record: new PartialWrite(core, reference, cover, change.path),
        changes: [],
      };
      if (!parts.has(name)) peers.set(place, [...(peers.get(place) ?? []), part.record]);
      parts.set(name, part);
      part.changes.push(change);
    }
  }

  const places = covered.map(({ change, covers }) => placeOf(covers, change.path));
  const prepare = async (): Promise<() => Promise<void>> => {
    await after;
    const stamps = new Map<string, Change>();
    if (wholes.length + parts.size > 0) {
      await Promise.all([
        ...(isNew ? [] : wholes).map(({ cover, change }) => evictIfOwed(core, reference.root, cover, change.path)),
        ...[...parts.values()].map(({ record }) => record.makeWay()),
      ]);
      const now = await core.clock.now();
      for (const { cover, covers, change } of wholes) stampRecords(cover, covers, change, now);
      for (const part of parts.values()) {
        const stamp = part.record.stamp(part.changes, peers.get(part.place) ?? [], now);
        if (stamp) stamps.set(stamp.path.join('/'), stamp);
      }
    }
    return () => send([...stamps.values()]);
  };
  const paths = changes.map(({ path }) => path);
  await scope.writes.whileOpen(paths, async () => {
    await scope.writes.add(places, prepare);
    await Promise.all([...parts.values()].map(({ record }) => record.mend(scope.writes)));
  });
  await tellEngine(
    core,
    covered.flatMap(({ covers }) => covers),
  );
}
