import type { DataSnapshot, Reference } from 'firebase-admin/database';
import { type Cover, coversOf, pathOf, type Scope } from './coverage.ts';
import { guardSnapshot } from './guarded-snapshot.ts';
import { placeOf, tellEngine } from './guarded-write.ts';
import { expiredIn, makeWay } from './make-way.ts';
import { aroundOwnNode, spareOwnNode } from './own-node.ts';
import { PartialWrite, setIfAbsent } from './partial-write.ts';
import { type Change, copyOf, stampRecords, termsIn } from './stamping.ts';
import { viewOf } from './view.ts';

export interface Outcome {
  readonly committed: boolean;
  readonly snapshot: DataSnapshot;
}

/** The SDK's transaction, but `update` never sees an expired record: that ends the attempt, goes, and another begins. */
export async function transaction(
  scope: Scope,
  reference: Reference,
  update: (current: unknown) => unknown,
  applyLocally?: boolean,
): Promise<Outcome> {
  const { core } = scope;
  const path = pathOf(reference);
  if (path.length > 0) spareOwnNode(path);
  const apply = path.length > 0 ? update : aroundOwnNode(update);
  const covers = coversOf(core, path);
  const within = covers.filter(({ depth }) => depth >= path.length);
  const above = covers
    .filter(({ depth }) => depth < path.length)
    .map((cover) => new PartialWrite(core, reference, cover, path));
  const peersOf = ({ gate }: PartialWrite): PartialWrite[] =>
    above.filter((one) => one.gate.record.isEqual(gate.record));
  let outcome: Outcome | undefined;
  let stamps: Change[] = [];

  async function attempt(): Promise<[Cover, string[]][]> {
    let inTheWay: [Cover, string[]][] = [];
    let failure: { error: unknown } | undefined;
    outcome = await scope.writes.add([placeOf(covers, path)], async () => {
      await Promise.all(above.map((record) => record.makeWay()));
      const [started, at] = covers.length > 0 ? [await core.clock.now(), performance.now()] : [0, 0];
      const guarded = (current: unknown): unknown => {
        const now = started + (core.clock.manual ? 0 : Math.ceil(performance.now() - at));
        inTheWay = within.map((cover) => [cover, expiredIn(cover, path, current, now)]);
        const shut = above.filter(({ gate }) => current !== null && gate.deadline <= now);
        inTheWay.push(...shut.map((record) => record.expired()));
        if (inTheWay.some(([, paths]) => paths.length > 0)) return undefined;
        // The SDK runs this again from its socket's handler, where a throw would end the process.
        try {
          const before = termsIn(within, { path, value: current });
          const change: Change = { path, value: copyOf(apply(current)) };
          if (change.value === undefined) return undefined;
          for (const cover of within) stampRecords(cover, within, change, now, before);
          stamps = above.flatMap((record) => record.stamp([change], peersOf(record), now) ?? []);
          return change.value;
        } catch (error) {
          failure = { error };
          return undefined;
        }
      };
      return () => reference.transaction(guarded, undefined, applyLocally);
    });
    if (failure) throw failure.error;
    return inTheWay;
  }

  await scope.writes.whileOpen([path], async () => {
    await makeWay(core, attempt);
    if (!outcome?.committed) return;
    // A transaction covers one place, so a record that it starts from below gets its stamp just after.
    for (const stamp of stamps) await setIfAbsent(reference.root.child(stamp.path.join('/')), stamp.value);
    await Promise.all(above.map((record) => record.mend(scope.writes)));
  });
  const { committed, snapshot } = outcome as Outcome;
  if (committed) await tellEngine(core, covers);
  const now = covers.length > 0 ? await core.clock.now() : 0;
  const shown = guardSnapshot(scope, snapshot, viewOf(snapshot, path, within, now).mask);
  return Object.assign(outcome as Outcome, { snapshot: shown });
}
