import { formatDuration } from '../../policy/duration.ts';
import { oneLine } from '../one-line.ts';
import type { Incident, Kind } from './incident.ts';

export interface Notice {
  readonly subject: string;
  readonly lines: readonly string[];
  /** The same facts, for a receiver that is a program. */
  readonly facts: object;
}

const HEADLINES: Record<Kind, [firing: string, resolved: string]> = {
  failed: ['is failing', 'works again'],
  held: ['is held', 'is no longer held'],
  late: ['is late', 'has caught up'],
  stuck: ['has records that cannot expire', 'can expire all its records again'],
};

/** Word of an incident's start or end. Without a policy, the incident is the database's own. */
export function toNotice(store: string, policy: string | undefined, kind: Kind, incident: Incident): Notice {
  const { message, hint, since, over } = incident;
  const [firing, resolved] = HEADLINES[kind];
  const who = policy === undefined ? 'The database' : `The policy ${JSON.stringify(policy)}`;
  const lines =
    over === undefined
      ? [message, ...(hint ? [`Fix: ${hint}`] : [])]
      : [`It lasted ${formatDuration(over - since, 2)}. The trouble was: ${message}`];
  const start = new Date(since).toISOString();
  return {
    subject: oneLine(`[shelflife] ${over === undefined ? `${who} ${firing}` : `Resolved: ${who} ${resolved}`}`),
    lines: [...lines, `Database: ${store}`, `Since: ${start}`].map(oneLine),
    facts: { status: over === undefined ? 'firing' : 'resolved', kind, policy: policy ?? null, store, since: start },
  };
}
