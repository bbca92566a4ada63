import type { CascadeLink, FieldPolicy } from '../../policy/policy.ts';
import type { Candidate, Scanner } from '../scanning.ts';
import type { Remover } from '../sweeper.ts';

/** A store ends an entry at about this many bytes of records. One larger record makes an entry by itself. */
export const ENTRY_BYTES = 2 ** 21;

/** Where a record is, or was. */
export interface Ref {
  /** A collection, table or path, with no wildcard. */
  readonly collection: string;
  /** The id as people write it. */
  readonly id: string;
  /** The id as text from which the store can rebuild it exactly. */
  readonly key: string;
}

/** One version of a record. */
export interface Version extends Ref {
  /** One line of JSON that keeps every native type. */
  readonly data: string;
  /** The store's own bytes, in base64, for the rare record that `data` cannot hold exactly. */
  readonly raw?: string | undefined;
  /** Stays the same while the record is updated, and differs in a new record with the same id. */
  readonly mark?: string | undefined;
  /** Marks can be compared only within one of these: a server that restarts may give a mark out again. */
  readonly epoch?: string | undefined;
  /** The field that `withTime` has changed. */
  readonly retimed?: string | undefined;
}

export type Link = CascadeLink | 'subcollections';

/** Why a record goes: its own deadline, or a parent. `parent` is the very object that the store was given or made. */
export type Cause = { readonly deadline: number } | { readonly parent: Ref; readonly link: Link };

export interface Taken extends Version {
  readonly cause: Cause;
  /** Records of the same transaction may name it as their parent. */
  readonly isParent?: boolean;
}

/** A batch of records as it is queued. To a store, `head` and `body` mean nothing. */
export interface Entry {
  readonly id: string;
  readonly head: string;
  readonly body: Buffer;
}

/** The entries of one policy. Reading creates nothing. */
export interface Queue {
  /** The head of every entry, by id. */
  list(): Promise<Map<string, string>>;
  /** Undefined if the entry is gone. It is short if the writer of a body in several parts has not finished. */
  body(id: string): Promise<Buffer | undefined>;
  /** Where head and body cannot be written at once, the head comes first. */
  put(entry: Entry): Promise<void>;
  /** Atomically changes a head that is still `expected`. */
  swap(id: string, expected: string, next: string): Promise<boolean>;
  drop(id: string, bytes: number): Promise<void>;
  /** Where polling is billed: as `State.watch`, with all of `list()`. */
  watch?(changed: (heads: Map<string, string>) => void, failed: (error: Error) => void): () => void;
}

/** `unsure`: the version is gone, and perhaps by another hand. */
export type Outcome = 'removed' | 'kept' | 'unsure';

/** The way into one policy's outbox. */
export interface Intake {
  readonly policy: string;
  /** With transactions: write this entry in the one that deletes the records, then call `committed`. */
  pack(records: readonly Taken[]): Entry;
  committed(entry: Entry): void;
  /**
   * Without: queues the intent, then calls `remove`, which deletes each record on condition that it is still that
   * version, and then confirms those that went.
   */
  intend(records: readonly Taken[], remove: () => Promise<readonly Outcome[]>): Promise<readonly Outcome[]>;
}

/** Reads the candidates of one field policy, for counting their children. */
export interface Finder<C extends Candidate = Candidate> extends Pick<Scanner<C>, 'scan'> {
  refOf(candidate: C): Ref;
}

export interface Child extends Ref {
  readonly parent: Ref;
}

export interface ChildPage<C extends Child = Child> {
  readonly children: readonly C[];
  /** Moves those of the page's children that still point at their parent, and says how many. */
  move(children: readonly C[], intake: Intake): Promise<number>;
}

/** A record on its way back: `exists` if its id or another unique key is in use, or why the store refused it. */
export type Insertion = 'inserted' | 'exists' | { readonly refused: string };

export interface Codec {
  /** The record in the driver's own types. */
  decode(version: Version): unknown;
  /** The record as a policy reads it, where that is not what `decode` gives. */
  record?(version: Version): unknown;
  /** JSON for a webhook, where `data` is too exact to be convenient. */
  plain?(version: Version): string;
  /** The record with `time`, as `writeTime` gives it, in `field`. */
  withTime(version: Version, field: string, time: Date | number | string): Version;
}

/** What a store supplies for the outbox. Delivery, retries, bounds, archive, restore and cascade are built on it. */
export interface OutboxStore {
  readonly codec: Codec;
  queue(policy: string): Queue;
  /** Removes records into the outbox. Throws if the store cannot carry out the policy's cascade. */
  remover(policy: FieldPolicy, intake: Intake): Promise<Remover>;
  finder(policy: FieldPolicy): Finder;
  /** Moves up to `limit` of a partition's records, whatever they hold. Once it is empty, drops it and gives undefined. */
  empty?(partition: string, deadline: number, limit: number, intake: Intake): Promise<number | undefined>;
  /** The partitions that an interrupted `empty` has left under another name. */
  closing?(): Promise<string[]>;
  /** What is stored now under each id, in order. */
  read(refs: readonly Ref[]): Promise<(Version | undefined)[]>;
  /** Whether each id is in use, in order. */
  exist(refs: readonly Ref[]): Promise<boolean[]>;
  /** The children of `parents`, in pages of about `limit`. `from` is their collection as the policy names it. */
  children(link: Link, from: string, parents: readonly Ref[], limit: number): AsyncIterable<ChildPage>;
  /** Whether a policy's `collection` takes in this one. */
  covers(policy: FieldPolicy, collection: string): boolean;
  /** Writes records of one collection to `collection`, and overwrites nothing. */
  insert(collection: string, versions: readonly Version[]): Promise<Insertion[]>;
}
