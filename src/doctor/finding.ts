/** The result of one check. A `failed` one stops agents from working; a `warning` may cost something later. */
export interface Finding {
  check: 'policy' | 'upstream' | 'ollama' | 'models' | 'store' | 'proxy';
  status: 'ok' | 'warning' | 'failed';
  detail: string;
  /** Present unless it is `ok`. */
  fix?: string;
}

export function findingsOf(check: Finding['check']) {
  return {
    ok: (detail: string): Finding => ({ check, status: 'ok', detail }),
    warning: (detail: string, fix: string): Finding => ({ check, status: 'warning', detail, fix }),
    failed: (detail: string, fix: string): Finding => ({ check, status: 'failed', detail, fix }),
  };
}
