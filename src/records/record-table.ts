/** One record of `shelf.records()`, as it is stored. */
export interface Row {
  /** Any string. The store escapes what it cannot use as a key, one to one. */
  readonly id: string;
  /** The value as JSON text, stored in the field `value`. Beside it, the field `v` holds the format version, 1. */
  readonly json: string;
  /** What the policy's field holds: as `writeTime` gives it, or as it was read. `undefined` leaves the field out. */
  readonly time: unknown;
}

/** Moves a row's time on to `time`, if it is later than `above` and not later already. Neither is text. */
export interface Extension {
  readonly id: string;
  readonly above: unknown;
  readonly time: unknown;
}

/** Plain storage for one policy's collection. It knows nothing of expiry: that is written once, above it. */
export interface RecordTable {
  /** A call costs no round trip, so calls are not gathered into batches on their way to it. */
  readonly local?: boolean;
  /** Creates the table and its index where a store needs that. It comes before any other call. */
  ensure(): Promise<void>;
  /** The id by which the store, and `Remover.evict`, know the record. */
  nativeId(id: string): unknown;
  /** A store that can answer at once does, without a promise. */
  get(id: string): Row | undefined | Promise<Row | undefined>;
  /** In the order of `ids`. */
  getMany(ids: readonly string[]): Promise<(Row | undefined)[]>;
  /** Writes or replaces one of `batches()` of rows with distinct ids, and resolves once they are committed. */
  put(rows: readonly Row[]): Promise<void>;
  /**
   * Atomically writes `next` if the stored `json` and `time` are those of `expected`, a row that this table gave.
   * `undefined` is "no such row" for both. Of any number of racers, exactly one gets `true`.
   */
  swap(id: string, expected: Row | undefined, next: Row | undefined): Promise<boolean>;
  /** Where that takes no read: makes each change atomically, and says whether every row was there and above. */
  extend?(changes: readonly Extension[]): Promise<boolean>;
  /** Rows in the store's own order of ids, after the id `after`. Fewer than `limit` is the end. */
  page(after: string | undefined, limit: number): Promise<Row[]>;
}
