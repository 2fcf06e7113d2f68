import type { Json, JsonObject } from '../json/json.ts';
import type { Effort } from '../schemas/effort.ts';
import { choicesOf, mapOf, requiredKeys, type TypeName, typesOf } from '../schemas/keywords.ts';
import type { Schema } from '../schemas/schema.ts';
import { Validator } from '../schemas/validator.ts';
import { expand, innerSchemas } from '../schemas/walk.ts';
import { sameWords } from './names.ts';

/** What one schema says of a place: `direct` stands there, `all` adds its references and alternatives. */
interface View {
  root: JsonObject;
  validator: Validator;
  direct: Json[];
  all: JsonObject[];
}

/** One position within a call's arguments, as the offered and the registered schema see it together. */
export class Place {
  readonly #views: View[];
  readonly #effort: Effort;

  private constructor(views: View[], effort: Effort) {
    this.#views = views;
    this.#effort = effort;
  }

  static top(schemas: readonly Schema[], effort: Effort): Place {
    const view = ({ source: root }: Schema) => {
      return { root, validator: new Validator(root, false, effort), direct: [root], all: expand(root, [root]) };
    };
    return new Place(schemas.map(view), effort);
  }

  at(step: string | number): Place {
    const views = this.#views.map((view) => {
      const direct = innerSchemas(view.all, step, this.#effort);
      const all = expand(view.root, direct);
      this.#effort.spend(view.all.length + all.length);
      return { ...view, direct, all };
    });
    return new Place(views, this.#effort);
  }

  /** Whether `value` may stand here under some alternative. Only the check of the whole call is final. */
  fits(value: Json): boolean {
    return this.#views.every(({ validator, direct }) => {
      return direct.length === 0 || direct.some((schema) => validator.problems(schema, value).length === 0);
    });
  }

  get keys(): string[] {
    return this.#gather((schema) => Object.keys(mapOf(schema.properties)));
  }

  /** The one declared key that has the same words as `written`. */
  keyLike(written: string): string | undefined {
    return sameWords([written], this.keys);
  }

  get required(): string[] {
    return this.#gather(requiredKeys);
  }

  get types(): TypeName[] {
    return this.#gather((schema) => [
      ...(typesOf(schema) ?? []),
      ...(schema.nullable === true ? ['null' as const] : []),
    ]);
  }

  get choices(): Json[] {
    return this.#gather(choicesOf);
  }

  #gather<T>(pick: (schema: JsonObject) => readonly T[]): T[] {
    const found = this.#views.flatMap((view) => view.all.flatMap(pick));
    this.#effort.spend(found.length);
    return [...new Set(found)];
  }
}
