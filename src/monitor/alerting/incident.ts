import type { Ledger } from '../../engine/ledger.ts';
import { MINUTE } from '../../policy/duration.ts';

export type Kind = 'failed' | 'held' | 'late' | 'stuck';

/** What is wrong with a policy. */
export interface Condition {
  readonly message: string;
  readonly hint: string | undefined;
  /** The form of the policy that is held. */
  readonly fingerprint?: string;
}

/** What a process has newly seen of one policy. `null` is "all is well"; a kind that is left out is unknown. */
export type Observations = Partial<Record<Kind, Condition | null>>;

export interface Incident extends Condition {
  readonly since: number;
  readonly over?: number;
  /** The channels that have yet to hear of its start or, once it is over, of its end. */
  readonly owed: readonly string[];
  /** Only this process sends to them, until its claim runs out. */
  readonly claim?: { readonly by: string; readonly until: number };
}

export type Incidents = Partial<Record<Kind, Incident>>;

/** Where one policy's incidents are kept. */
export interface Book {
  readonly ledger: Ledger;
  readonly key: string;
  now(): number | Promise<number>;
}

export interface Sender {
  readonly id: string;
  readonly channels: readonly string[];
  /** Sends to the channels that are owed, and gives those that failed. Never rejects. */
  send(kind: Kind, incident: Incident): Promise<readonly string[]>;
}

/** Longer than a send can take with all its retries. */
const CLAIM = 2 * MINUTE;
const KINDS: readonly Kind[] = ['failed', 'held', 'late', 'stuck'];

function change(
  { ledger, key }: Book,
  next: (incident: Incident | undefined, kind: Kind) => Incident | undefined,
): Promise<Incidents | undefined> {
  return ledger.update<Incidents>(key, (incidents) => {
    const entries = KINDS.map((kind) => [kind, next(incidents?.[kind], kind)] as const).filter(([, kept]) => kept);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  });
}

function advance(
  incident: Incident | undefined,
  seen: Condition | null | undefined,
  now: number,
  owed: readonly string[],
): Incident | undefined {
  const isOpen = incident && incident.over === undefined;
  if (seen && !isOpen) return { ...seen, since: now, owed };
  if (seen === null && isOpen) return { ...incident, over: now, owed, claim: undefined };
  return incident;
}

/**
 * Opens and closes incidents by what was seen, and sends the notices that are owed. Of all the processes that see
 * the same thing, the one whose write wins sends. Gives false while a notice is still owed, by whichever process.
 */
export async function record(book: Book, seen: Observations, sender: Sender): Promise<boolean> {
  const now = await book.now();
  const claimed = await change(book, (before, kind) => {
    const incident = advance(before, seen[kind], now, sender.channels);
    if (!incident?.owed.length) return incident;
    const isTaken = incident.claim && incident.claim.by !== sender.id && incident.claim.until > now;
    return isTaken ? incident : { ...incident, claim: { by: sender.id, until: now + CLAIM } };
  });

  const failed = new Map<Kind, readonly string[]>();
  await Promise.all(
    KINDS.map(async (kind) => {
      const incident = claimed?.[kind];
      if (incident?.claim?.by === sender.id) failed.set(kind, await sender.send(kind, incident));
    }),
  );

  const left =
    failed.size === 0
      ? claimed
      : await change(book, (incident, kind) => {
          const owed = failed.get(kind);
          // Another process may have closed the incident meanwhile, and so taken the claim.
          if (!owed || incident?.claim?.by !== sender.id) return incident;
          return incident.over !== undefined && owed.length === 0 ? undefined : { ...incident, owed, claim: undefined };
        });
  return Object.values(left ?? {}).every(({ owed }) => owed.length === 0);
}
