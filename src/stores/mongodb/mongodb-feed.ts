import type { Document, FindCursor } from 'mongodb';
import type { AnyDocument } from './mongodb-connection.ts';
import type { Target } from './mongodb-target.ts';

/** A pass may be dropped without a word, so its cursor closes by itself when it has not been used for this long. */
const IDLE = 10_000;
const BATCH = 2000;

/**
 * Hands out the records that match a filter, to one caller at a time. It holds one cursor open, as that is the only
 * way to keep a place among equal keys or in an index on arrays.
 */
export class Feed {
  readonly #target: Target;
  readonly #filter: Document;
  readonly #projection: Document;
  #cursor: FindCursor<AnyDocument> | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(target: Target, filter: Document, projection: Document) {
    this.#target = target;
    this.#filter = filter;
    this.#projection = projection;
  }

  /** Fewer than `limit` is the end. After a long pause it starts again, from the first record that is left. */
  take(limit: number): Promise<AnyDocument[]> {
    clearTimeout(this.#idle);
    return this.#target.query(async (collection, options) => {
      this.#cursor ??= collection.find(this.#filter, { ...options, projection: this.#projection, batchSize: BATCH });
      const cursor = this.#cursor;
      const records: AnyDocument[] = [];
      while (records.length < limit && (await cursor.hasNext())) {
        for (const record of cursor.readBufferedDocuments(limit - records.length)) records.push(record);
      }
      if (records.length === limit) this.#idle = setTimeout(() => this.#close(), IDLE).unref();
      return records;
    });
  }

  #close(): void {
    // The server drops the cursor by itself if this does not reach it.
    this.#cursor?.close().catch(() => undefined);
    this.#cursor = undefined;
  }
}
