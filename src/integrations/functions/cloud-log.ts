import type { LogSeverity } from 'firebase-functions/logger';
import type { PolicyReport, SweepReport } from '../../engine/report.ts';
import { counted } from '../../engine/wording.ts';
import { formatDuration } from '../../policy/duration.ts';
import { loadPackage } from '../../stores/load-package.ts';

interface Said {
  readonly message: string;
  readonly hint?: string | undefined;
}

export const sentence = ({ message, hint }: Said): string => (hint ? `${message} ${hint}` : message);

/** One line of JSON, as Cloud Logging reads it. No entry holds the contents or the id of a record. */
export function log(severity: LogSeverity, message: string, fields: object): void {
  loadPackage<typeof import('firebase-functions/logger')>('firebase-functions/logger').write({
    severity,
    message,
    ...fields,
  });
}

function logPolicy(report: PolicyReport, dryRun: boolean): void {
  const { policy, state, removed, left, leftAtLeast, hold, error, stuck } = report;
  const fields = { event: 'policy', policy, state, removed, left, code: error?.code, fingerprint: hold?.fingerprint };
  const remainder = left === undefined ? 'an unknown number' : `${leftAtLeast ? 'at least ' : ''}${counted(left)}`;
  const trouble = error ?? hold;
  if (trouble) {
    log('ERROR', `${policy}: ${sentence(trouble)}`, fields);
  } else if (state === 'stopped') {
    log('WARNING', `${policy}: Removed ${counted(removed)}, and left ${remainder} for the next run.`, fields);
  } else if (state !== 'done') {
    log('NOTICE', `${policy}: It is ${state === 'paused' ? 'paused' : 'outside its window'}.`, fields);
  } else {
    log('INFO', `${policy}: ${dryRun ? `Would remove ${remainder}` : `Removed ${counted(removed)}`}.`, fields);
  }
  for (const { reason, count, attention, ...said } of stuck) {
    log(attention ? 'WARNING' : 'INFO', `${policy}: ${sentence(said)}`, { event: 'stuck', policy, reason, count });
  }
}

export function logReport({ ok, dryRun, removed, took, usage, policies }: SweepReport): void {
  for (const report of policies) logPolicy(report, dryRun);
  const message = dryRun
    ? 'This was a dry run: nothing has changed.'
    : `The sweep removed ${counted(removed)} in ${formatDuration(took, 2)}.`;
  log(ok ? 'INFO' : 'WARNING', message, { event: 'swept', ok, dryRun, removed, tookMs: took, usage });
}
