import { setTimeout as sleep } from 'node:timers/promises';
import { scanning } from '../../engine/scanning.ts';
import type { Pass, StepRequest, StepResult, Sweeper } from '../../engine/sweeper.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { rangesOf } from '../../policy/range.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { deleteUnchanged } from './firestore-delete.ts';
import { Finder, type Found } from './firestore-finder.ts';
import { pushedCondition } from './firestore-indexes.ts';
import { Lookout } from './firestore-lookout.ts';
import { groupIdOf, queryOf } from './firestore-paths.ts';
import { probe } from './firestore-probe.ts';

export const STEPS_IN_FLIGHT = 4;
const LARGEST_SIZED = 100_000;

export function firestoreSweeper(connection: FirestoreConnection, policy: FieldPolicy): Sweeper {
  const finder = new Finder(connection, policy);
  const ramp = connection.ramp(groupIdOf(policy.collection));
  /** Whether a range of the ordered query holds expired documents and no others. */
  const isExact = policy.format !== 'iso' && policy.where.length === (pushedCondition(policy) ? 1 : 0);
  let lookout: Lookout | undefined;
  /** Documents that went in a step which then failed. The next step reports them. */
  const unreported: Found[] = [];
  let deleting = 0;
  let latestCutoff = 0;

  async function remove(records: readonly Found[]): Promise<Found[]> {
    const wait = ramp.reserve(records.length);
    if (wait > 0) await sleep(wait);
    const started = performance.now();
    const { removed, failure } = await deleteUnchanged(connection, records);
    deleting = performance.now() - started;
    if (!failure) return removed;
    unreported.push(...removed);
    lookout?.rest();
    throw failure;
  }

  const scanner = scanning<Found>(policy, {
    async scan(range, after, limit) {
      const page = await finder.scan(range, after, limit);
      const due = page.filter((found) => finder.deadline(found) <= latestCutoff).length;
      if (!after && due > 0) lookout?.outrun(due, due === limit);
      return page;
    },
    remove,
  });

  function pass(from?: number): Pass {
    const queried = scanner.pass(from);
    let source: 'window' | 'query' | undefined;

    async function step({ cutoff, limit }: StepRequest): Promise<StepResult> {
      if (source === 'window') return { removed: 0, more: false, deadlines: [] };
      latestCutoff = cutoff;
      const due = source ? undefined : lookout?.take(cutoff, limit);
      source = due ? 'window' : 'query';
      // All steps in flight together hold a second's work, so that none waits long for the ramp.
      if (!due) return queried.step({ cutoff, limit: Math.min(limit, Math.ceil(ramp.rate / STEPS_IN_FLIGHT)) });
      const removed = await remove(due);
      return { removed: removed.length, more: false, deadlines: removed.map((found) => finder.deadline(found)) };
    }

    return {
      async step(request) {
        const result = await step(request);
        const earlier = unreported.splice(0).map((found) => finder.deadline(found));
        const deadlines = [...result.deadlines, ...earlier];
        const took = result.removed > 0 ? deleting : undefined;
        return { ...result, removed: result.removed + earlier.length, deadlines, took };
      },
    };
  }

  return {
    pass,

    async evict(ids, cutoff) {
      const expired = (await finder.get(ids)).filter((found) => finder.deadline(found) <= cutoff);
      const { removed, failure } = await deleteUnchanged(connection, expired);
      if (failure) throw failure;
      return removed.length;
    },

    async check() {
      await finder.count(finder.ordered, 1);
      return undefined;
    },

    // Firestore's indexes are deployed from a file, and `check` has said which.
    prepare: async () => undefined,

    async earliest(span) {
      const known = lookout ? await lookout.earliest(span) : 'unknown';
      if (known !== 'unknown') return known;
      if (!isExact) return scanner.earliest(span);
      const [range] = rangesOf(policy, { ...span, cutoff: Number.POSITIVE_INFINITY });
      const [first] = range ? await finder.scan(range, undefined, 1) : [];
      return first && finder.deadline(first);
    },

    async count(cutoff, cap) {
      const [range] = rangesOf(policy, { cutoff });
      if (!range) return 0;
      return isExact ? finder.count(finder.within(range), cap) : scanner.count(cutoff, cap);
    },

    async size() {
      const size = await finder.count(queryOf(connection, policy.collection), LARGEST_SIZED);
      return size < LARGEST_SIZED ? size : undefined;
    },

    probe: () => probe(finder),

    watch(wake) {
      const started = new Lookout(finder, wake);
      lookout?.close();
      lookout = started;
      return () => {
        started.close();
        if (lookout === started) lookout = undefined;
      };
    },
  };
}
