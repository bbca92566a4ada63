import type { Core } from '../engine/core.ts';
export interface Finding {
  code: string;
  severity: 'error' | 'warning' | 'info';
  collection: string | null;
  message: string;
  fix: string;
}
export type DoctorOptions = object;
export interface DoctorReport {
  findings: Finding[];
}
export async function doctor(_core: Core, _options: DoctorOptions): Promise<DoctorReport> {
  throw new Error('PLACEHOLDER');
}
