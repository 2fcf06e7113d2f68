import { Command } from 'commander';

export function schemaCommand(): Command {
  return new Command('schema').description("Print the policy file's JSON Schema, for editors").action(async () => {
    const { policyJsonSchema } = await import('../policy/shape.ts');
    console.log(JSON.stringify(policyJsonSchema(), null, 2));
  });
}
