import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';

const IDLE_LIFE = 2000;

type Failure = { code: string; message: string } | undefined;

/** A second connection, on a thread, for work that cannot be cut into small steps. It lasts while it is used. */
export class SqliteThread {
  /** It has been closed, or cannot start, as in a bundle that left its file out. */
  closed = false;
  working = false;
  readonly #path: string;
  readonly #inTurn = pLimit(1);
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Gives false if there is no thread to run it. */
  exec(sql: string): Promise<boolean> {
    return this.#inTurn(async () => {
      if (this.closed) return false;
      this.working = true;
      const failure = await this.#send(sql).catch(() => null);
      this.working = false;
      if (failure) throw Object.assign(new Error(failure.message), failure);
      this.closed ||= failure === null;
      return failure !== null;
    });
  }

  /** Waits for the work in hand. */
  async close(): Promise<void> {
    this.closed = true;
    await this.#end();
  }

  async #send(sql: string): Promise<Failure> {
    clearTimeout(this.#idle);
    const main = new URL('./sqlite-thread-main.js', import.meta.url);
    this.#worker ??= new Worker(main, { workerData: this.#path, execArgv: [] });
    this.#worker.ref();
    this.#worker.postMessage(sql);
    const [failure] = await once(this.#worker, 'message');
    this.#worker.unref();
    this.#idle = setTimeout(() => void this.#end(), IDLE_LIFE).unref();
    return failure;
  }

  #end(): Promise<void> {
    return this.#inTurn(async () => {
      clearTimeout(this.#idle);
      await this.#worker?.terminate();
      this.#worker = undefined;
    });
  }
}
