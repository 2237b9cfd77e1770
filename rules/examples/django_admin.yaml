# Django's admin, replayed to a database whose integer ids are shifted.
everywhere:
  # A new id first shows in the redirect after its form. The path gives the kind: /admin/auth/group/7/change/ is a
  # group's. From then on it is rewritten in paths and links, and in fields such as `groups` and `groups__id__exact`.
  header Location: carry

# The checkboxes of a change list have the same name for every model, so each list says which kind it holds.
GET /admin/auth/group/:
  _selected_action: carry as group
POST /admin/auth/group/:
  request _selected_action: carry as group
GET /admin/auth/user/:
  _selected_action: carry as user
