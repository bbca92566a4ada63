import { randomBytes, randomInt } from 'node:crypto';
import type Database from 'better-sqlite3';
import type { PolicyConfig } from '../policy/schema.ts';
import { loadPackage } from '../stores/load-package.ts';

export const DEMO_POLICIES = {
  codes: { expireAt: 'expiresAt' },
  sessions: { expireAt: 'expiresAt' },
  logs: { since: 'createdAt', keep: '3s', where: { level: 'debug' } },
} satisfies Record<string, PolicyConfig>;

export type DemoTable = keyof typeof DEMO_POLICIES;

const TICK = 20;

/** An application that knows nothing of shelflife: it writes to its own tables, on its own connection. */
export class DemoTraffic {
  readonly written: Record<DemoTable, number> = { codes: 0, sessions: 0, logs: 0 };
  readonly #db: Database.Database;
  readonly #timer: NodeJS.Timeout;

  constructor(path: string) {
    const db = new (loadPackage<typeof Database>('better-sqlite3'))(path);
    db.pragma('journal_mode = WAL');
    db.exec(`
      CREATE TABLE codes (code TEXT, expiresAt INTEGER);
      CREATE TABLE sessions (token TEXT, expiresAt INTEGER);
      CREATE TABLE logs (level TEXT, createdAt INTEGER);
    `);
    const insert = (table: DemoTable, text: string, time: number): void => {
      db.prepare(`INSERT INTO ${table} VALUES (?, ?)`).run(text, time);
      this.written[table]++;
    };
    const renew = db.prepare('UPDATE sessions SET expiresAt = ? WHERE rowid = ? AND expiresAt > ?');
    const write = db.transaction((now: number): void => {
      insert('codes', String(randomInt(100_000, 1_000_000)), now + 2000);
      if (randomInt(2) === 0) insert('sessions', randomBytes(8).toString('hex'), now + randomInt(2000, 5000));
      if (randomInt(4) === 0) renew.run(now + 4000, this.written.sessions - randomInt(50), now);
      for (let n = randomInt(4); n > 0; n--) insert('logs', randomInt(30) === 0 ? 'error' : 'debug', now);
    });
    this.#db = db;
    this.#timer = setInterval(() => write.immediate(Date.now()), TICK);
  }

  stored(table: DemoTable): number {
    return this.#db.prepare(`SELECT count(*) FROM ${table}`).pluck().get() as number;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#db.close();
  }
}
