import assert from 'node:assert/strict';
import type { Store } from '../engine/store.ts';
import type { Sweeper } from '../engine/sweeper.ts';
import { compilePolicies } from '../policy/compile.ts';
import type { FieldPolicy } from '../policy/policy.ts';
import type { PolicyConfig } from '../policy/schema.ts';
import { isWritable, type WritableFormat, writeTime } from '../policy/time-format.ts';
import type { Fields, Fixture } from './fixture.ts';

/** The cutoff is an argument, so no check waits for time to pass. */
export const CUTOFF = Date.UTC(2026, 5, 15, 12);

export type Check = (trial: Trial) => Promise<void>;

/** The moves that the contract's checks share. */
export class Trial {
  readonly fixture: Fixture;
  readonly store: Store;
  #collections = 0;

  constructor(fixture: Fixture) {
    this.fixture = fixture;
    this.store = fixture.store;
  }

  get formats(): WritableFormat[] {
    return this.store.dialect.formats.filter(isWritable);
  }

  /** `offset` milliseconds from the cutoff, as the store keeps a time by default. */
  at(offset: number, format: WritableFormat = this.formats[0] ?? 'millis'): unknown {
    return writeTime(CUTOFF + offset, format);
  }

  /** A policy on a collection that does not exist yet. */
  policy(config: PolicyConfig): FieldPolicy {
    return compilePolicies({ [`things${++this.#collections}`]: config }, this.store.dialect)[0] as FieldPolicy;
  }

  /** A new collection with these records, and a prepared sweeper on it. */
  async seed(config: PolicyConfig, records: Record<string, Fields>): Promise<Seeded> {
    const policy = this.policy(config);
    await this.fixture.create(policy.collection, [
      ...new Set([policy.field, ...policy.where.map(({ field }) => field)]),
    ]);
    await this.fixture.put(policy.collection, records);
    const sweeper = this.store.sweeper(policy);
    await sweeper.check();
    await sweeper.prepare();
    return {
      policy,
      sweeper,
      ids: async () => Object.keys(await this.fixture.all(policy.collection)).sort(),
      sweep: (limit = 100, lanes = 1, from = undefined) => finishPass(sweeper, limit, lanes, from),
    };
  }
}

export interface Seeded {
  readonly policy: FieldPolicy;
  readonly sweeper: Sweeper;
  /** The ids of the records that are there, sorted. */
  ids(): Promise<string[]>;
  /** One whole pass at the cutoff. Gives how many records it removed. */
  sweep(limit?: number, lanes?: number, from?: number): Promise<number>;
}

async function finishPass(sweeper: Sweeper, limit: number, lanes: number, from: number | undefined): Promise<number> {
  const pass = sweeper.pass(from);
  let [removed, more, steps] = [0, true, 0];
  const lane = async (): Promise<void> => {
    while (more) {
      const step = await pass.step({ cutoff: CUTOFF, limit });
      assert.ok(step.removed <= 2 * limit, `a step of ${limit} removed ${step.removed}`);
      assert.ok(step.deadlines.every((deadline) => deadline <= CUTOFF));
      assert.ok(++steps < 10_000, 'the pass does not end');
      removed += step.removed;
      more &&= step.more;
    }
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  return removed;
}
