import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';

const IDLE_LIFE = 2000;

type Answer = { value?: unknown; failure?: { code: string; message: string } };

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

  /** Runs `sql`, and then gives the value of `query`, if there is one. Undefined if there is no thread to run them. */
  exec(sql: string, query?: string): Promise<{ value?: unknown } | undefined> {
    return this.#inTurn(async () => {
      if (this.closed) return undefined;
      this.working = true;
      const answer = await this.#send({ sql, query }).catch(() => undefined);
      this.working = false;
      if (answer?.failure) throw Object.assign(new Error(answer.failure.message), answer.failure);
      this.closed ||= !answer;
      return answer;
    });
  }

  /** Waits for the work in hand. */
  async close(): Promise<void> {
    this.closed = true;
    await this.#end();
  }

  async #send(work: { sql: string; query: string | undefined }): Promise<Answer> {
    clearTimeout(this.#idle);
    const main = new URL('./sqlite-thread-main.js', import.meta.url);
    this.#worker ??= new Worker(main, { workerData: this.#path, execArgv: [] });
    this.#worker.ref();
    this.#worker.postMessage(work);
    const [answer] = await once(this.#worker, 'message');
    this.#worker.unref();
    this.#idle = setTimeout(() => void this.#end(), IDLE_LIFE).unref();
    return answer;
  }

  #end(): Promise<void> {
    return this.#inTurn(async () => {
      clearTimeout(this.#idle);
      await this.#worker?.terminate();
      this.#worker = undefined;
    });
  }
}
