import pLimit from 'p-limit';
import pMap, { pMapIterable } from 'p-map';
import { HORIZON } from '../../engine/sweeper.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { Span } from '../../policy/range.ts';
import { type Branch, REST_PER_QUERY, type Sighting } from './rtdb-branch.ts';
import { CLAIMS, claimsIn } from './rtdb-claim.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { hasWildcard, parentsOf } from './rtdb-listing.ts';

/** The parents of one policy that get listeners, and the further ones whose next deadline is remembered. */
const MOST_WATCHED = 250;
const MOST_NOTED = 10_000;
/** The least time between two listings of a policy's parents, and what each listed parent adds to it. */
const SURVEY_PAUSE = 3000;
const REST_PER_KEY = 10;
export const AT_ONCE = 16;

export type Visit = readonly [path: string, from: number | undefined];

/**
 * Knows a policy's earliest deadline while a worker watches it.
 *
 * The database has no listener on keys alone, so the parents of a path with wildcards are listed now and then: the
 * more there are, the less often. Those past the number that get listeners are asked for their next deadline then.
 */
export class Lookout {
  readonly #connection: RtdbConnection;
  readonly #policy: FieldPolicy;
  readonly #branchAt: (path: string) => Branch;
  readonly #wake: () => void;
  readonly #inTurn = pLimit(1);
  readonly #watched = new Map<string, Branch>();
  /** The next deadline of each parent that has no listener, if it comes before the next survey. */
  readonly #noted = new Map<string, number>();
  /** The earliest of the deadlines that found no room among those. */
  #spilled = Number.POSITIVE_INFINITY;
  #survey: Promise<void> | undefined;
  #surveyFailure: unknown;
  #surveyAt = 0;
  #pause = SURVEY_PAUSE;
  #claims: { stop?: () => void; any: boolean } | undefined;
  #calledForPass = false;
  #closed = false;

  constructor(connection: RtdbConnection, policy: FieldPolicy, branchAt: (path: string) => Branch, wake: () => void) {
    this.#connection = connection;
    this.#policy = policy;
    this.#branchAt = branchAt;
    this.#wake = () => this.#closed || wake();
  }

  branch(path: string): Branch {
    return this.#watched.get(path) ?? this.#branchAt(path);
  }

  async earliest(span: Span): Promise<number | undefined> {
    await this.#keepSurveying(span.cutoff);
    const sighted = [...(await this.#look(span)).values()].map(({ deadline }) => deadline);
    const claimed = span.from === undefined && (await this.#hasClaims()) ? [span.cutoff] : [];
    const earliest = Math.min(...sighted, ...claimed, ...this.#noted.values(), this.#spilled);
    this.#calledForPass = earliest <= span.cutoff;
    return earliest <= span.cutoff + HORIZON ? earliest : undefined;
  }

  /**
   * The parents where something is due, each with its `from`. A full pass that `earliest` did not call for is
   * someone's sweep, and gets `undefined`: it must ask the database, as listeners lag.
   */
  async due(span: Span): Promise<Visit[] | undefined> {
    const guided = (this.#calledForPass || span.from !== undefined) && this.#spilled > span.cutoff;
    this.#calledForPass = false;
    if (!guided) {
      if (span.from === undefined && this.#spilled <= span.cutoff) this.#spilled = Number.POSITIVE_INFINITY;
      return undefined;
    }
    await this.#keepSurveying(span.cutoff);
    const noted = [...this.#noted].map(([path, deadline]) => [path, { deadline, from: undefined }] as const);
    return [...(await this.#look(span)), ...noted]
      .filter(([, { deadline }]) => deadline <= span.cutoff)
      .map(([path, { from }]) => [path, from]);
  }

  /** A pass has been through a parent. */
  async swept(path: string, cutoff: number): Promise<void> {
    if ((this.#noted.get(path) ?? Number.POSITIVE_INFINITY) <= cutoff) await this.#note(path, cutoff, cutoff + 1);
  }

  close(): void {
    this.#closed = true;
    for (const branch of this.#watched.values()) branch.close();
    this.#claims?.stop?.();
  }

  #look(span: Span): Promise<Map<string, Sighting>> {
    return this.#inTurn(async () => {
      const look = async (branch: Branch) => [branch.path, await branch.look(span, this.#wake)] as const;
      try {
        return new Map(await pMap([...this.#watched.values()], look, { concurrency: AT_ONCE, stopOnError: false }));
      } catch (error) {
        throw (error as AggregateError).errors[0];
      } finally {
        if (this.#closed) this.close();
      }
    });
  }

  #hasClaims(): Promise<boolean> {
    return this.#inTurn(async () => {
      if (this.#claims) return this.#claims.any;
      const claims: { stop?: () => void; any: boolean } = { any: false };
      claims.stop = await (await this.#connection.session()).listen(
        CLAIMS,
        (all) => all,
        (all) => {
          claims.any = claimsIn(all, this.#policy).length > 0;
        },
        () => {
          this.#claims = undefined;
        },
      );
      this.#claims = claims;
      if (this.#closed) this.close();
      return claims.any;
    });
  }

  /** Only the first survey is waited for, and only until it has found the parents that get listeners. */
  async #keepSurveying(cutoff: number): Promise<void> {
    if (!this.#survey && performance.now() >= this.#surveyAt) {
      const isFirst = this.#surveyAt === 0;
      const filled = new Promise<void>((resolve) => {
        this.#survey = this.#runSurvey(cutoff, resolve)
          .catch((error) => {
            this.#surveyFailure = error;
          })
          .finally(() => {
            this.#survey = undefined;
            resolve();
          });
      });
      if (isFirst) await filled;
    }
    const failure = this.#surveyFailure;
    this.#surveyFailure = undefined;
    if (failure) throw failure;
  }

  async #runSurvey(cutoff: number, filled: () => void): Promise<void> {
    const gone = new Set(this.#watched.keys());
    let pause = SURVEY_PAUSE;
    const visit = async (path: string): Promise<void> => {
      pause += REST_PER_KEY;
      if (gone.delete(path) || this.#closed) return;
      if (this.#watched.size < MOST_WATCHED) {
        this.#watched.set(path, this.#branchAt(path));
        this.#noted.delete(path);
        if (this.#surveyAt > 0) this.#wake();
      } else {
        filled();
        pause += REST_PER_QUERY;
        await this.#note(path, cutoff + 2 * Math.max(pause, this.#pause));
      }
    };
    for await (const _ of pMapIterable(parentsOf(this.#connection, this.#policy.collection), visit, {
      concurrency: AT_ONCE,
    })) {
      if (this.#closed) return;
    }
    await this.#inTurn(() => {
      for (const path of gone) {
        this.#watched.get(path)?.close();
        this.#watched.delete(path);
      }
    });
    this.#pause = pause;
    this.#surveyAt = hasWildcard(this.#policy.collection) ? performance.now() + pause : Number.POSITIVE_INFINITY;
  }

  /** Asks a parent that has no listener for its first deadline from `from` on, if there is one up to `until`. */
  async #note(path: string, until: number, from?: number): Promise<void> {
    const deadline = await this.#branchAt(path).reader.earliest({ cutoff: from ? until + this.#pause : until, from });
    this.#noted.delete(path);
    if (deadline === undefined) return;
    if (this.#noted.size < MOST_NOTED) this.#noted.set(path, deadline);
    else this.#spilled = Math.min(this.#spilled, deadline);
    this.#wake();
  }
}
