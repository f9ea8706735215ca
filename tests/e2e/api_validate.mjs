// Checks values against JSON Schemas with Ajv, and an OpenAPI document against OpenAPI's own schema.
// Reads {document, openapi, cases: [{label, pointer, value}]} and prints a list of faults.
import { json } from "node:stream/consumers";
import { Validator } from "@seriousme/openapi-schema-validator";
import Ajv from "ajv/dist/2020.js";

const { document, openapi, cases } = await json(process.stdin);
const faults = [];
if (openapi) {
  const validator = new Validator();
  const { valid, errors } = await validator.validate(structuredClone(document));
  if (valid) validator.resolveRefs();
  else faults.push(`the document: ${JSON.stringify(errors)}`);
}
const ajv = new Ajv({ strictSchema: !openapi, strictTypes: false, validateFormats: false });
ajv.addSchema(document, "document");
for (const { label, pointer, value } of cases) {
  const validate = ajv.getSchema(`document#${pointer}`);
  if (!validate(value)) faults.push(`${label}: ${JSON.stringify(validate.errors)}`);
}
console.log(JSON.stringify(faults));
