import { Command } from 'commander';
import { printJson } from './output.ts';

export function schemaCommand(): Command {
  return new Command('schema').description("print the policy file's JSON Schema, for editors").action(async () => {
    const { policyJsonSchema } = await import('../policy/shape.ts');
    printJson(policyJsonSchema());
  });
}
