import type { StructuredQuery } from '../firestore-wire.ts';

const WIDEST = 2 ** 31 - 1;

/**
 * A query's `offset` and `limit`, counted in live documents. The database is asked for that many from the start,
 * and while expired ones leave the page short, for at least twice as many. So each answer is from one instant.
 */
export class Page {
  readonly start: number;
  /** Infinity if there is no limit. */
  readonly end: number;
  readonly #query: StructuredQuery;
  #width: number;

  constructor(query: StructuredQuery) {
    this.#query = query;
    this.start = query.offset ?? 0;
    this.end = this.start + (query.limit?.value ?? Number.POSITIVE_INFINITY);
    this.#width = this.end;
  }

  /** What to ask the database. */
  get query(): StructuredQuery {
    return { ...this.#query, offset: undefined, limit: this.#width < WIDEST ? { value: this.#width } : undefined };
  }

  /** Given how many documents came and how many of them are live, says whether `query` must be asked again. */
  widen(read: number, live: number): boolean {
    if (read < this.#width || live >= this.end) return false;
    this.#width *= 2;
    return true;
  }
}
