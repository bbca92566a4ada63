import { type Duplex, PassThrough, pipeline } from 'node:stream';
import type { Instance } from '../firestore-channel.ts';
import type { Consistency, Reply, Time } from '../firestore-wire.ts';

/** Makes the several requests behind one guarded read, all in the caller's transaction or at its read time. */
export class Reader {
  /** That of the latest reply. */
  readTime: Time | undefined;
  readonly #instance: Instance;
  readonly #tag: string;
  #consistency: Consistency;
  #begun: Uint8Array | undefined;

  constructor(instance: Instance, tag: string, { transaction, newTransaction, readTime }: Consistency = {}) {
    this.#instance = instance;
    this.#tag = tag;
    this.#consistency = transaction
      ? { transaction }
      : newTransaction
        ? { newTransaction }
        : readTime
          ? { readTime }
          : {};
  }

  async *read(method: string, request: object): AsyncGenerator<Reply> {
    const stream = await this.#instance.requestStream(method, false, { ...request, ...this.#consistency }, this.#tag);
    try {
      for await (const reply of stream.iterator({ destroyOnReturn: false }) as AsyncIterable<Reply>) {
        if (reply.transaction?.length) {
          this.#begun = reply.transaction;
          this.#consistency = { transaction: reply.transaction };
        }
        this.readTime = reply.readTime ?? this.readTime;
        yield reply;
      }
    } finally {
      // The SDK counts a request as running, and cannot be terminated, until its stream has been read to the end.
      stream.on('error', () => undefined).resume();
    }
  }

  /** Has later requests see the database as the last one did. */
  freeze(): void {
    if (!this.#consistency.transaction) this.#consistency = { readTime: this.readTime };
  }

  /** The replies as the SDK expects them: a paused stream, which tells the id of a transaction that it has begun. */
  answer(replies: AsyncIterable<Reply>): Duplex {
    const reader = this;
    async function* withTransaction(): AsyncGenerator<Reply> {
      for await (const reply of replies) yield reader.#begun ? { ...reply, transaction: reader.#begun } : reply;
    }
    const stream = new PassThrough({ objectMode: true }).pause();
    // Not before the SDK has had its turn to listen for an error.
    setImmediate(() => pipeline(withTransaction(), stream, () => undefined));
    return stream;
  }
}
