# A GraphQL API of users, posts and comments (json-graphql-server), replayed to a database whose ids are shifted.
everywhere:
  # The field above an id gives its kind: `createPost { id }` and `allPosts { id }` are both a post's. It is then
  # rewritten in variables such as `user` and `post_id`, and in query text such as `removeComment(id: 7)`.
  id: carry

# A variable that is only called `id` takes its kind from the operation's name, as in GetPost. These names give none.
graphql Some:
  request ids: carry as post
graphql Edit:
  request id: carry as post
graphql Drop:
  request id: carry as post
