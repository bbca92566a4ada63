import { setImmediate } from 'node:timers';
import type { SqliteConnection } from './sqlite-connection.ts';

interface Write {
  readonly work: () => unknown;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

const MOST_SHARING = 1000;

/** Writes that are asked for in the same turn of the event loop share one commit, which is most of their cost. */
export class SharedCommits {
  readonly #connection: SqliteConnection;
  readonly #waiting: Write[] = [];
  #flushing = false;

  constructor(connection: SqliteConnection) {
    this.#connection = connection;
  }

  /** Resolves once `work` is committed. Writes run in the order in which they came. */
  write<T>(work: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ work, resolve, reject });
      if (!this.#flushing) setImmediate(this.#flush);
      this.#flushing = true;
    });
  }

  /** Resolves once the writes that were asked for so far have settled. */
  async settled(): Promise<void> {
    if (this.#flushing) await this.write(() => undefined).catch(() => undefined);
  }

  readonly #flush = async (): Promise<void> => {
    await this.#commit(this.#waiting.splice(0, MOST_SHARING));
    this.#flushing = this.#waiting.length > 0;
    if (this.#flushing) setImmediate(this.#flush);
  };

  async #commit(writes: readonly Write[]): Promise<void> {
    try {
      const results = await this.#connection.write(() => writes.map(({ work }) => work()));
      for (const [place, { resolve }] of writes.entries()) resolve(results[place] as never);
    } catch (error) {
      const shared = writes.length === 1 || (error as { code?: string }).code === 'BUSY';
      // One write's own fault must not fail the others.
      for (const write of writes) shared ? write.reject(error) : await this.#commit([write]);
    }
  }
}
