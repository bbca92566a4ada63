import { ShelflifeError, toShelflifeError } from '../policy/error.ts';
import { type Policy, targetOf } from '../policy/policy.ts';

/** Each has a section in docs/doctor.md. */
export const FINDING_CODES = [
  'no-field',
  'missing-field',
  'wrong-type',
  'wrong-unit',
  'unreadable-time',
  'where-mismatch',
  'zone-shift',
  'lifetime-unit',
  'absurd-lifetime',
  'ttl-behind',
  'monitor-off',
  'hidden-ttl',
  'broken-ttl',
  'ttl-in-array',
  'ttl-not-in-file',
  'no-rule',
  'drift',
  'native-sooner',
  'native-bypass',
  'native-refused',
  'missing-index',
  'policy-broken',
  'policy-held',
  'policy-paused',
  'policy-behind',
  'stranded-outbox',
  'orphans',
  'stray-partition',
  'free-space',
  'host-clock',
  'not-checked',
] as const;

export type FindingCode = (typeof FINDING_CODES)[number];
export const SEVERITIES = ['error', 'warning', 'info'] as const;

/** One thing that `doctor` or `plan` has to say. */
export interface Finding {
  readonly code: FindingCode;
  /** `error`: data is kept or lost against a rule. `warning`: it probably is, or soon will be. */
  readonly severity: (typeof SEVERITIES)[number];
  /** Null if it is about the whole database. */
  readonly collection: string | null;
  readonly message: string;
  readonly fix: string;
  /** Only where several databases were examined. */
  readonly database?: string;
  readonly policy?: string;
  /** How many records it is about, whether that is an estimate or a lower bound, and the ids of a few. */
  readonly count?: number;
  readonly estimate?: boolean;
  readonly ids?: readonly string[];
}

export const needsAttention = ({ severity }: Finding): boolean => severity !== 'info';

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** A database that cannot be used at all is no finding, so that error is thrown on. */
function unlessAway(cause: unknown): ShelflifeError {
  const error = toShelflifeError(cause);
  if (['UNREACHABLE', 'CREDENTIALS', 'CLOSED', 'NO_DATABASE', 'CONFIG'].includes(error.code)) throw error;
  return error;
}

export function notChecked(what: string, collection: string | null, cause: unknown): Finding {
  const error = unlessAway(cause);
  return {
    code: 'not-checked',
    severity: 'info',
    collection,
    message: `${what} could not be checked. ${error.message}`,
    fix: error.hint ?? 'Run it again.',
  };
}

const PATIENCE = 20_000;

/** Runs one check, so that neither its failure nor its slowness costs the others. */
export async function attempt(
  what: string,
  collection: string | null,
  check: () => Promise<readonly Finding[]>,
): Promise<readonly Finding[]> {
  let timer: NodeJS.Timeout | undefined;
  const tooSlow = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new ShelflifeError('BUSY', `It took over ${PATIENCE / 1000} seconds.`)), PATIENCE);
  });
  return Promise.race([check(), tooSlow])
    .catch((error: unknown) => [notChecked(what, collection, error)])
    .finally(() => clearTimeout(timer));
}

/** Why a policy cannot work. `severity` is for a missing index, which may only be waiting for a deploy. */
export function brokenPolicy(policy: Policy, cause: unknown, severity: Finding['severity'] = 'error'): Finding {
  const { code, message, hint = 'Correct the policy.' } = unlessAway(cause);
  const about = { collection: targetOf(policy), policy: policy.name, message, fix: hint };
  if (code === 'NO_INDEX') return { code: 'missing-index', severity, ...about };
  return { code: code === 'NO_FIELD' ? 'no-field' : 'policy-broken', severity: 'error', ...about };
}
