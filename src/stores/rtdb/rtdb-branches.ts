import pLimit from 'p-limit';
import { pMapIterable } from 'p-map';
import type { Pass, StepResult } from '../../engine/sweeper.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { Span } from '../../policy/range.ts';
import { Branch, type Remove } from './rtdb-branch.ts';
import { settleClaims } from './rtdb-claim.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { parentsOf } from './rtdb-listing.ts';
import { AT_ONCE, Lookout, type Visit } from './rtdb-lookout.ts';
import { scans } from './rtdb-scanner.ts';

/** With more parents than this, `earliest` cannot tell cheaply unless it is watched. */
const MOST_ASKED = 1000;

/** All the parents of one policy, as one collection. */
export class Branches {
  readonly #connection: RtdbConnection;
  readonly #policy: FieldPolicy;
  readonly #branchAt: (path: string) => Branch;
  readonly #wakes = new Set<() => void>();
  #lookout: Lookout | undefined;

  constructor(connection: RtdbConnection, policy: FieldPolicy) {
    this.#connection = connection;
    this.#policy = policy;
    const scanOf = scans(connection, policy);
    // A plain collection keeps its one branch, which remembers how its times are spelled.
    let last: Branch | undefined;
    this.#branchAt = (path) => {
      if (last?.path !== path) last = new Branch(connection, policy, path, scanOf(path));
      return last;
    };
  }

  watch(wake: () => void): () => void {
    const own = (): void => wake();
    this.#wakes.add(own);
    this.#lookout ??= new Lookout(this.#connection, this.#policy, this.#branchAt, () => {
      for (const one of this.#wakes) one();
    });
    return () => {
      if (!this.#wakes.delete(own) || this.#wakes.size > 0) return;
      this.#lookout?.close();
      this.#lookout = undefined;
    };
  }

  async earliest(span: Span): Promise<number | undefined> {
    if (this.#lookout) return this.#lookout.earliest(span);
    let earliest = Number.POSITIVE_INFINITY;
    let asked = 0;
    for await (const deadline of this.#askEach(({ reader }) => reader.earliest(span))) {
      earliest = Math.min(earliest, deadline ?? earliest);
      if (++asked > MOST_ASKED) return Math.min(earliest, span.cutoff);
    }
    return Number.isFinite(earliest) ? earliest : undefined;
  }

  async count(cutoff: number, cap: number): Promise<number> {
    let count = 0;
    for await (const more of this.#askEach(({ reader }) => reader.count(cutoff, cap - count))) {
      count += more;
      if (count >= cap) break;
    }
    return count;
  }

  /** Each step is shared among a few parents, so that many small ones do not cost a round trip each. */
  pass(from: number | undefined, remove: Remove): Pass {
    const lookout = this.#lookout;
    const inTurn = pLimit(1);
    const open = new Map<string, Pass>();
    let parents: AsyncGenerator<Visit> | undefined;
    let listed = false;

    const topUp = async (cutoff: number): Promise<void> => {
      parents ??= this.#visits({ cutoff, from }, lookout);
      while (!listed && open.size < AT_ONCE) {
        const next = await parents.next();
        listed = next.done === true;
        if (next.done) return;
        const [path, start] = next.value;
        open.set(path, (lookout?.branch(path) ?? this.#branchAt(path)).pass({ cutoff, from: start }, remove));
      }
    };

    return {
      async step({ cutoff, limit }) {
        await inTurn(topUp, cutoff);
        const passes = [...open].slice(0, limit);
        const stepIn = async ([path, pass]: [string, Pass]): Promise<StepResult> => {
          const result = await pass.step({ cutoff, limit: Math.ceil(limit / passes.length) });
          if (!result.more && open.delete(path)) await lookout?.swept(path, cutoff);
          return result;
        };
        const results = await allDone(passes.map(stepIn));
        return {
          removed: results.reduce((sum, { removed }) => sum + removed, 0),
          skipped: results.reduce((sum, { skipped = 0 }) => sum + skipped, 0),
          deadlines: results.flatMap(({ deadlines }) => deadlines),
          more: !listed || open.size > 0,
        };
      },
    };
  }

  async *#visits({ cutoff, from }: Span, lookout: Lookout | undefined): AsyncGenerator<Visit> {
    if (from === undefined) await settleClaims(this.#connection, this.#policy, cutoff);
    const due = await lookout?.due({ cutoff, from });
    if (due) yield* due;
    else for await (const path of parentsOf(this.#connection, this.#policy.collection)) yield [path, from];
  }

  #askEach<T>(ask: (branch: Branch) => Promise<T>): AsyncIterable<T> {
    const parents = parentsOf(this.#connection, this.#policy.collection);
    return pMapIterable(parents, (path) => ask(this.#branchAt(path)), { concurrency: AT_ONCE });
  }
}

/** Like `Promise.all`, but it leaves nothing running when it rejects. */
export async function allDone<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
