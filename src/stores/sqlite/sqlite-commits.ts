import { setImmediate } from 'node:timers';
import type { SqliteConnection } from './sqlite-connection.ts';
import { logRelief } from './sqlite-log-relief.ts';

interface Write {
  readonly work: () => unknown;
  readonly isOneStatement: boolean;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

const MOST_SHARING = 1000;
/** For how many milliseconds a lone writer goes on without a turn of the event loop, in which others could join it. */
const ALONE_FOR = 1;

/** Writes that are asked for in the same turn of the event loop share one commit, which is most of their cost. */
export class SharedCommits {
  readonly #connection: SqliteConnection;
  readonly #waiting: Write[] = [];
  readonly #relieve: (writes: number) => void;
  #flushing = false;
  #aloneUntil = 0;

  constructor(connection: SqliteConnection) {
    this.#connection = connection;
    this.#relieve = logRelief(connection);
  }

  /** Resolves once `work` is committed. Writes run in the order in which they came. */
  write<T>(work: () => T, isOneStatement = false): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ work, isOneStatement, resolve, reject });
      if (this.#flushing) return;
      this.#flushing = true;
      if (performance.now() < this.#aloneUntil) process.nextTick(this.#flush);
      else setImmediate(this.#flushGathered);
    });
  }

  /** Resolves once the writes that were asked for so far have settled. */
  async settled(): Promise<void> {
    if (this.#flushing) await this.write(() => undefined, true).catch(() => undefined);
  }

  readonly #flushGathered = (): void => {
    if (this.#waiting.length === 1) this.#aloneUntil = performance.now() + ALONE_FOR;
    this.#flush();
  };

  readonly #flush = (): void => {
    const committing = this.#commit(this.#waiting.splice(0, MOST_SHARING));
    if (committing) void committing.then(this.#flushed);
    else this.#flushed();
  };

  readonly #flushed = (): void => {
    this.#flushing = this.#waiting.length > 0;
    if (this.#flushing) setImmediate(this.#flushGathered);
  };

  /** Gives a promise only if it could not be done at once. */
  #commit(writes: readonly Write[]): Promise<void> | undefined {
    const connection = this.#connection;
    const runAll = (): unknown[] => writes.map(({ work }) => work());
    const run = writes.length === 1 && writes[0]?.isOneStatement ? runAll : () => connection.transact(runAll);
    const resolveAll = (results: unknown[]): undefined => {
      for (let place = 0; place < writes.length; place++) writes[place]?.resolve(results[place] as never);
      this.#relieve(writes.length);
    };
    try {
      return resolveAll(connection.ifFree(run));
    } catch {
      return connection.whenFree(run).then(resolveAll, (error) => this.#fail(writes, error));
    }
  }

  /** One write's own fault must not fail the others. */
  async #fail(writes: readonly Write[], error: { code?: string }): Promise<void> {
    const isShared = writes.length === 1 || error.code === 'BUSY';
    for (const write of writes) isShared ? write.reject(error) : await this.#commit([write]);
  }
}
