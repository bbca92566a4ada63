import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';

const IDLE_LIFE = 2000;

/** A second connection, on a thread, for work that cannot be cut into small steps. It lasts while it is used. */
export class SqliteThread {
  readonly #path: string;
  readonly #inTurn = pLimit(1);
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  get working(): boolean {
    return this.#inTurn.activeCount > 0;
  }

  exec(sql: string): Promise<void> {
    return this.#inTurn(async () => {
      clearTimeout(this.#idle);
      const main = new URL('./sqlite-thread-main.js', import.meta.url);
      const worker = this.#worker ?? new Worker(main, { workerData: this.#path, execArgv: [] });
      this.#worker = undefined;
      worker.ref();
      worker.postMessage(sql);
      const [failure] = (await once(worker, 'message')) as [{ code: string; message: string } | undefined];
      worker.unref();
      this.#worker = worker;
      this.#idle = setTimeout(() => void this.close(), IDLE_LIFE).unref();
      if (failure) throw Object.assign(new Error(failure.message), failure);
    });
  }

  close(): Promise<void> {
    return this.#inTurn(async () => {
      clearTimeout(this.#idle);
      await this.#worker?.terminate();
      this.#worker = undefined;
    });
  }
}
