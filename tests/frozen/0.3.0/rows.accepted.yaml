# Intended changes, from `samewire accept`. They can go after `samewire promote`.
accepted GET /orders/{id}:
  $.total: now a string
accepted POST /orders:
  table stock.units: becomes 39 from 37 (step 13; once)
accepted call POST /charges:
  $.cents: becomes 1998 from 1999 (step 8)
accepted GET /shipping:
  $.warehouse_id: becomes "e2a86d14-b97f-4c03-a5d8-30f1c7e9b462" from "7c1e4b90-3a5d-4f26-8e07-d94b2a6c51f3"
