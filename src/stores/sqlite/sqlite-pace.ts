import { setTimeout } from 'node:timers/promises';
import type { SqliteConnection } from './sqlite-connection.ts';

/** SQLite's busy handler sleeps for these milliseconds, one after the other. */
const BUSY_SLEEPS = [1, 2, 5, 10, 15, 20, 25];
/** How long a turn should hold the lock, commit included: just within a waiting writer's first four sleeps. */
const HOLD = 16;
/** Turns that together are shorter than this delay nobody, and need no gap. */
const BRIEF = 4;

/** How long the lock must stay free for every writer that began to wait while it was held to wake and take it. */
function gapAfter(held: number): number {
  let waited = 0;
  for (const sleep of BUSY_SLEEPS) {
    waited += sleep;
    if (waited >= held) return sleep + 0.5;
  }
  return 51;
}

/** Background work on one database. SQLite has no queue for its lock, so this takes it in turns, with gaps between. */
class Pace {
  /** The milliseconds spent waiting for a turn, in all. */
  waited = 0;
  readonly #connection: SqliteConnection;
  /** Since when the lock has been held with no full gap, and when the present gap will be full. */
  #since = 0;
  #freeAt = 0;
  #mustRest = false;
  /** The part of a turn that is left for work once the commit has had its share. */
  #share = 0.5;
  #checkpoint: Promise<unknown> | undefined;

  constructor(connection: SqliteConnection) {
    this.#connection = connection;
  }

  async write<T>(work: (hasTime: () => boolean) => T): Promise<T> {
    const asked = performance.now();
    const inBacklog = this.#mustRest && asked < this.#freeAt + 100;
    await this.#checkpoint;
    while (this.#mustRest && performance.now() < this.#freeAt) await setTimeout(this.#freeAt - performance.now());
    return this.#connection.whenFree(() => {
      const started = performance.now();
      const result = inBacklog ? this.#checkpointAside(() => this.#turn(work)) : this.#turn(work);
      this.waited += started - asked;
      return result;
    });
  }

  #turn<T>(work: (hasTime: () => boolean) => T): T {
    const started = performance.now();
    const until = started + HOLD * this.#share;
    let worked = 0;
    if (started >= this.#freeAt) this.#since = started;
    try {
      return this.#connection.transact(() => {
        const result = work(() => performance.now() < until);
        worked = performance.now() - started;
        return result;
      });
    } finally {
      const ended = performance.now();
      if (started + worked >= until) this.#share = Math.max(0.25, (this.#share + worked / (ended - started)) / 2);
      this.#freeAt = ended + gapAfter(ended - this.#since);
      this.#mustRest = ended - this.#since > BRIEF;
    }
  }

  /** A commit would now and then copy the log into the file and wait for the disk. A thread does that in the gap. */
  #checkpointAside<T>(turn: () => T): T {
    const connection = this.#connection;
    const pages =
      connection.value('PRAGMA main.journal_mode') === 'wal' && connection.value('PRAGMA wal_autocheckpoint');
    if (!pages) return turn();
    connection.value('PRAGMA wal_autocheckpoint = 0');
    try {
      return turn();
    } finally {
      connection.value(`PRAGMA wal_autocheckpoint = ${pages}`);
      this.#checkpoint = connection.checkpointAside();
    }
  }
}

const paces = new WeakMap<SqliteConnection, Pace>();

function paceOf(connection: SqliteConnection): Pace {
  const pace = paces.get(connection) ?? new Pace(connection);
  paces.set(connection, pace);
  return pace;
}

/** A transaction of background work, which should stop once `hasTime` says no. Other writers get in between two. */
export function writeInTurn<T>(connection: SqliteConnection, work: (hasTime: () => boolean) => T): Promise<T> {
  return paceOf(connection).write(work);
}

/** Starts a watch that gives the milliseconds since, less those spent waiting for a turn. */
export function workWatch(connection: SqliteConnection): () => number {
  const read = (): number => performance.now() - paceOf(connection).waited;
  const started = read();
  return () => Math.max(read() - started, 0);
}
