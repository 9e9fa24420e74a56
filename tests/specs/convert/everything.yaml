openapi: 3.1.0
info: {title: Everything, version: 1.10, description: One of each thing that a spec can have.}
servers:
  - url: https://{region}.api.test/v1
    variables: {region: {default: eu}}
security: [{key: []}, {oauth: [read]}]
paths:
  /pets/{id}:
    parameters:
      - $ref: '#/components/parameters/id'
    get:
      operationId: getPet
      tags: [pets]
      summary: Read a pet, or a café's cat.
      parameters:
        - {name: tags, in: query, explode: false, schema: {type: array, items: {enum: [on, NO]}}}
        - {name: 'filter[a]', in: query, style: deepObject, schema: {type: object}}
        - {name: X-Trace, in: header, schema: {type: string, pattern: '^\w+$', maxLength: 9}}
        - {name: where, in: query, content: {application/json: {schema: {type: object}}}}
      responses:
        200: {$ref: '#/components/responses/pet'}
    patch:
      requestBody: {$ref: '#/components/requestBodies/pet'}
  /files/{+path}?uploads=1:
    servers: [{url: 'https://eu.api.test/v1/storage'}]
    post:
      deprecated: true
      requestBody:
        content:
          multipart/form-data:
            schema:
              oneOf:
                - {required: [file, a, b], properties: {file: {format: binary}, a: &n {type: integer, minimum: 1}, b: *n}}
                - {required: [b, a], properties: {a: *n, b: {type: array}}}
            encoding: {file: {contentType: image/png}, b: {style: pipeDelimited}}
    put:
      requestBody:
        content:
          application/json:
            schema: {anyOf: [{$ref: '#/components/schemas/Pet'}, {type: [array, string, 'null']}]}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Key}
    oauth: {type: oauth2}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer, default: 1, multipleOf: 1}}
  responses:
    pet: {description: A pet., content: {application/hal+json: {schema: {$ref: '#/components/schemas/Pet'}}}}
  requestBodies:
    pet: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
  schemas:
    Pet:
      allOf:
        - {required: [name], properties: {id: {type: integer}, name: {type: string, nullable: true}}}
        - properties:
            made: {readOnly: true}
            friends: {type: array, items: {$ref: '#/components/schemas/Pet'}}
            labels: {additionalProperties: {type: string}, properties: {x-y: {const: 1}}}
