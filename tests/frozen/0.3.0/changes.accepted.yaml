# Intended changes, from `samewire accept`. They can go after `samewire promote`.
accepted GET /old:
  http status: becomes 410 from 200
  $.ok: removed
  $.error: added "gone"
accepted GET /profile:
  $.name: removed
  $.legacy: removed
  $.age: now a string
  $.id: becomes "{id}" from null
  cookie theme: added "dark"
  header x-version: added any string
  $.full_name: added as $.name was
  $.currency: added "EUR"
  $.meta: 'added {"cached": false, "tags": [any string], "took": any number}'
accepted GET /lists:
  $.less[*]: removed 3 (item 2)
  $.order: reordered 2 1 0
  $.more[*]: added 3 (once)
accepted POST /login:
  $.token: becomes "{secret}" from "{secret}", now 64 characters
  $.expires_at: becomes "{time}" from "{time}", moved by +60 min
accepted GET /prices:
  # zzcgcx, first at step 3, where number 102 became number 103
  $[*].cents: as shown 42b5d2f1c852 f5ab6c5fbcc0 5c42e601918b 58262624ea19 9ed207b69c52 a9baac651391 2dcae13ab8fa e6a5e483195e c8dc0f75ed02 a630b14d0d2a 362b86f14c51 3563fd0130a7 59b7de436313 a923047f95b5 a0ded26f66fe af145a44d4c0 6ec9bcea4a48 867e40f70a2f 16c117449a99 afe3cfe33376 36ca25c5d282 b26e163bbdb4 ff82101ed925 db23076d0273 ef6cbbdaad5b 98cfc8a6068c d6be5cc4c546 ce6ff8173d93 9227d2c80e8d 5ecd586a7cc4 837c3684dee5 9fe267cd94a3 1a557fe77316 37854a07bcb7 588785fb92c8 2b94dd1cb988 c799ee0aa18f 49328abe6dbd bb6fd263f0d9 da80b314a440 463f05e53db9 012696ddf20b bb19d9235867 b28b722a4fd2 ae0834d34c9d ca1493b7a9dd 525515aa4eb0 c86dfb71239c 9876cf100b26 465fbcb57fec 590e69387c01 25d4ef07da9e a49033ff9eb0 0de25c523b82 e362a52a03ac e2f314eaf034 568f8667bd95 9dc7c82371bf cb9badf717c3 4aff5bf8ad07
accepted GET /page:
  $..a['#text']: becomes "Buy" from "Order" (item 0)
  whole body: added "<p>New</p>" (item 7)
  $..a['@class']: added "big" (item 0)
accepted everywhere:
  asset content: becomes "revision 0dc5f5eb2c5a" from "/app.js"
