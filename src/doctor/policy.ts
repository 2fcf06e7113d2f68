import { defaultPolicy, loadPolicy, PolicyError } from '../policy/load.ts';
import type { Policy } from '../policy/policy.ts';
import { type Finding, findingsOf } from './finding.ts';

const { ok, warning, failed } = findingsOf('policy');

/** `policy` is the default one if the file does not load, so that the other checks can go on. */
export function checkPolicy(file: string | undefined): { policy: Policy; findings: Finding[] } {
  if (!file) {
    const detail = 'There is no policy: any offered tool runs if its arguments fit its own schema.';
    return {
      policy: defaultPolicy(),
      findings: [warning(detail, 'Draft one with `tollcall init`, and pass --policy.')],
    };
  }
  try {
    const policy = loadPolicy(file);
    const findings = [ok(`${file} loads. Tools: ${policy.tools.length}. Budgets: ${policy.budgets.length}.`)];
    for (const text of policy.warnings) findings.push(warning(text, 'Change that line, unless it is what you meant.'));
    if (policy.mode === 'observe') {
      findings.push(
        warning('Its mode is observe, which blocks nothing.', 'Set `mode: enforce` once its verdicts look right.'),
      );
    }
    return { policy, findings };
  } catch (error) {
    if (!(error instanceof PolicyError)) throw error;
    return {
      policy: defaultPolicy(),
      findings: [failed(error.message, 'Correct it, and try it with `tollcall check FILE`.')],
    };
  }
}
